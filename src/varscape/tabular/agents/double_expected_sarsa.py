"""Double Expected SARSA (Ganger, Duryea and Hu 2016).

Q_A(s,a) += α·[r + γ·Σ π(a′|s′)·Q_B(s′,a′) − Q_A(s,a)],  where a coin picks which table is A
"""

from varscape.core.jit import jitable
from varscape.tabular import on_policy
from varscape.tabular.parts import Step

create, act = on_policy.create, on_policy.act


@jitable
def update(agent: on_policy.Sarsa, step: Step) -> None:
    on_policy.draw_next_action(agent, step)
    own, other = on_policy.toss_tables(agent)
    next_value = on_policy.expectation(agent, other, step.next_state)
    on_policy.learn(agent, own, step, next_value)
    on_policy.average_tables(agent, step)
