"""SARSA (Rummery and Niranjan 1994).

Q(s,a) += α·[r + γ·Q(s′,a′) − Q(s,a)]
"""

from varscape.core.jit import jitable
from varscape.tabular import on_policy
from varscape.tabular.parts import Step

create, act = on_policy.create, on_policy.act


@jitable
def update(agent: on_policy.Sarsa, step: Step) -> None:
    next_action = on_policy.draw_next_action(agent, step)
    next_value = agent.q[step.next_state, next_action]
    on_policy.learn(agent, agent.q, step, next_value)
