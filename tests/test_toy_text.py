"""Tabular agents in Gymnasium's own discrete environments, stepped in Python."""

import gymnasium
import numpy as np
import pytest
from helpers import train

from varscape.runs.registry import names_in

TOY_TEXT = [
    name for name, spec in gymnasium.registry.items() if ".toy_text." in str(spec.entry_point)
]


@pytest.mark.parametrize("agent", names_in("tabular"))
def test_every_agent_plays_every_task_whatever_fresh_memory_holds(agent, monkeypatch):
    """As with MALLOC_PERTURB_, an index read from an unfilled array would be far out of bounds."""
    empty = np.empty

    def junk(*arguments, **options):
        array = empty(*arguments, **options)
        if array.dtype.kind == "i":
            array.fill(np.iinfo(array.dtype).min)
        return array

    monkeypatch.setattr(np, "empty", junk)
    assert len(TOY_TEXT) >= 5
    for task in TOY_TEXT:
        result = train(
            agent, task, 300, unit="steps", env_settings={"max_steps": 40, "render_mode": None}
        )
        assert result.metrics["steps"] == 300
        assert result.metrics["episodes"] >= 7
        assert np.isfinite(result.metrics["mean_return"])
