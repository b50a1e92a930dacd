"""Runs a study: tuning, then what the store lacks, then the results."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, cast

from varscape.analysis import vocabulary
from varscape.core.files import file_name, strict_json
from varscape.core.folders import OutputFolder
from varscape.core.progress import progress_bar, tell
from varscape.core.source import digest
from varscape.runs.budget import RunResult
from varscape.runs.watching import Board
from varscape.study import gather
from varscape.study.executor import execute
from varscape.study.forecast import forecast
from varscape.study.loading import Loaded
from varscape.study.recipes import Run, versions
from varscape.study.results import ConditionResults, Results, Trial
from varscape.study.schema import Tune
from varscape.study.so_far import SoFar
from varscape.study.store import Store
from varscape.study.variants import Condition, Variant, described, metrics_of
from varscape.study.workers import Workers

if TYPE_CHECKING:
    from varscape.collecting.dataset_task import DatasetTask


@dataclass
class Engine:
    loaded: Loaded
    store: Store
    workers: Workers
    quiet: bool
    so_far: SoFar
    command: str
    tensorboard: Path | None
    _causes: dict[str, str] = field(default_factory=dict)
    _tuning: dict[Condition, list[Trial]] = field(default_factory=dict)

    def train(self, variants: Sequence[Variant]) -> list[Variant]:
        """Returns the variants to report on, which after tuning are each agent's best."""
        study = self.loaded.study
        if not self.quiet and (eta := forecast(variants, study.experiment.n_seeds, self.workers)):
            tell(eta)
        for condition in dict.fromkeys(v.condition for v in variants if v.condition.is_offline):
            if not (task := cast("DatasetTask", condition.task)).is_ready:
                self.workers.prepare_data(partial(task.gather, self.quiet))
        chosen = self._tuned(variants, study.tune) if study.tune else list(variants)
        self._run_missing(chosen, self.loaded.name, tuning=False)
        return chosen

    def fingerprint(self, variants: Sequence[Variant]) -> str:
        return digest(strict_json([self.loaded.resolved, [v.recipe.key for v in variants]]))

    def results(self, variants: Sequence[Variant], folder: OutputFolder | None) -> Results:
        """Also writes the checkpoints, one variant at a time to keep memory small.

        Without a `folder`, they are the results so far.
        """
        study = self.loaded.study
        conditions: list[ConditionResults] = []
        for condition, grouped in itertools.groupby(variants, lambda v: v.condition):
            members, groups = list(grouped), []
            for variant in members:
                done, failed = self._outcomes(variant, tuning=False)
                groups.append(gather.group_of(variant, done, failed))
                if folder:
                    folder.write(gather.checkpoint_files(variant, done, not conditions))
            if not folder and not any(group.runs for group in groups):
                continue
            found = ConditionResults(
                label=condition.label,
                environment=condition.environment,
                point=condition.point,
                name=condition.task.name,
                settings=condition.task.settings,
                metric=study.metric or metrics_of(members[0])[0],
                unit=condition.budget.unit,
                marks=condition.budget.marks.tolist(),
                facts=gather.facts_of(condition, study.experiment.first_seed),
                groups=groups,
                tuning=self._tuning.get(condition, []),
            )
            conditions.append(found)
        return Results(
            fingerprint=self.fingerprint(variants),
            name=self.loaded.name,
            quick=self.loaded.quick,
            command=self.command,
            study=self.loaded.resolved,
            versions=versions(),
            conditions=conditions,
        )

    def _tuned(self, variants: Sequence[Variant], tune: Tune) -> list[Variant]:
        sweeps = [list(g) for _, g in itertools.groupby(variants, lambda v: (v.condition, v.agent))]
        searches = [options for options in sweeps if len(options) > 1 and not options[0].ablation]
        self._run_missing([*itertools.chain(*searches)], f"{self.loaded.name}, tuning", tuning=True)
        winners = {options[0]: [self._best(options, tune)] for options in searches}
        return [variant for options in sweeps for variant in winners.get(options[0], options)]

    def _best(self, options: list[Variant], tune: Tune) -> Variant:
        """A setting that fails on any seed cannot win, unless all do."""
        means: dict[Variant, float] = {}
        for variant in options:
            done, failed = self._outcomes(variant, tuning=True)
            if not failed and all(tune.metric in result.metrics for result in done.values()):
                means[variant] = fmean(result.metrics[tune.metric] for result in done.values())
        sign = vocabulary.metric(tune.metric).sign
        winner = max(means, key=lambda variant: sign * means[variant], default=options[0])
        self._tuning.setdefault(winner.condition, []).extend(
            Trial(agent=v.agent, point=v.point, mean=means.get(v), chosen=v is winner)
            for v in options
        )
        return winner

    def _run_missing(self, variants: Sequence[Variant], title: str, tuning: bool) -> None:
        wanted: dict[str, Run] = {run.key: run for v in variants for run in self._runs(v, tuning)}
        stored = self.store.keys()
        missing = [run for key, run in wanted.items() if key not in stored]
        if not wanted:
            return
        for run in wanted.values():
            if run.board and not any(run.board.glob("*")) and (result := self.store.get(run.key)):
                Board(run.board, run.recipe.budget.marks).write(result.curves)
        so_far = partial(self.results, variants, None)
        with progress_bar(title, len(wanted), len(wanted) - len(missing), self.quiet) as advance:
            try:
                for batch in execute(missing, self.workers):
                    self.store.put((key, result) for key, result, _ in batch if result)
                    self._causes |= {key: cause for key, result, cause in batch if not result}
                    advance(len(batch))
                    if not tuning:
                        self.so_far.update(so_far)
            except KeyboardInterrupt:
                if not tuning and len(self.store.keys() & wanted.keys()):
                    self.so_far.update(so_far, now=True)
                raise

    def _runs(self, variant: Variant, tuning: bool) -> list[Run]:
        study = self.loaded.study
        seeds = study.experiment.seeds(variant.condition.n_seeds)
        if tuning and study.tune:
            seeds = study.tune.seeds(len(seeds) / study.experiment.n_seeds)
        if tuning or not self.tensorboard:
            return variant.runs(seeds)
        labels = self.loaded.name, variant.condition.label, described(variant.agent, variant.point)
        folder = self.tensorboard.joinpath(*map(file_name, labels))
        return [run._replace(board=folder / f"seed{run.seed}") for run in variant.runs(seeds)]

    def _outcomes(
        self, variant: Variant, tuning: bool
    ) -> tuple[dict[int, RunResult], dict[int, str]]:
        done, failed = {}, {}
        for run in self._runs(variant, tuning):
            if result := self.store.get(run.key):
                done[run.seed] = result
            elif run.key in self._causes:
                failed[run.seed] = self._causes[run.key]
        return done, failed
