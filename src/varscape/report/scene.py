"""What a figure of one condition is drawn from."""

from dataclasses import dataclass
from functools import cached_property

from varscape.analysis.comparison import Comparison
from varscape.core.files import file_name
from varscape.report.style import Colours
from varscape.study.results import ConditionResults, Group, Results
from varscape.study.statistics import featured


@dataclass
class Scene:
    results: Results
    condition: ConditionResults
    comparison: Comparison | None
    colours: Colours

    @cached_property
    def groups(self) -> list[Group]:
        """Each agent once, at its best setting."""
        return featured(self.condition)

    @cached_property
    def unswept(self) -> list[Group]:
        """Without the ablations that sweep, which have figures of their own."""
        return [
            group for group in self.groups if not (group.ablation and group.point)
        ] or self.groups

    @property
    def is_random(self) -> bool:
        return bool(self.condition.facts.get("is_random"))

    def name(self, figure: str) -> str:
        """A figure's file name. The first condition's are the plain ones."""
        prefix = "obp_" if self.condition.name == "OBPBandit" else ""
        is_first = self.condition is self.results.conditions[0]
        return prefix + figure + ("" if is_first else f"_{file_name(self.condition.label)}")
