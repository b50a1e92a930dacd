"""What a figure of one condition is drawn from."""

from dataclasses import dataclass
from functools import cached_property

from varscape.analysis.comparison import Comparison
from varscape.core.files import file_name
from varscape.report.style import Colours
from varscape.study.results import ConditionResults, Group, MDPFacts, Results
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
        return [g for g in self.groups if not (g.ablation and g.point)] or self.groups

    @property
    def mdp(self) -> MDPFacts | None:
        return facts if isinstance(facts := self.condition.facts, MDPFacts) else None

    def having(self, table: str) -> list[Group]:
        return [group for group in self.groups if table in group.tables]

    def name(self, figure: str) -> str:
        """A figure's file name. The first condition's are the plain ones."""
        prefix = "obp_" if self.condition.name == "OBPBandit" else ""
        is_first = self.condition is self.results.conditions[0]
        return prefix + figure + ("" if is_first else f"_{file_name(self.condition.label)}")
