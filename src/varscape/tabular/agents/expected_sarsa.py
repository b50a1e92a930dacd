"""Expected SARSA (van Seijen, van Hasselt, Whiteson and Wiering 2009).

Q(s,a) += α·[r + γ·Σ π(a′|s′)·Q(s′,a′) − Q(s,a)]
"""

from varscape.core.jit import jitable
from varscape.tabular import on_policy
from varscape.tabular.parts import Step

create, act = on_policy.create, on_policy.act


@jitable
def update(agent: on_policy.Sarsa, step: Step) -> None:
    on_policy.draw_next_action(agent, step)
    next_value = on_policy.expectation(agent, agent.q, step.next_state)
    on_policy.learn(agent, agent.q, step, next_value)
