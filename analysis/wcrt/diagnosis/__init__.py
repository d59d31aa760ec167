"""Where the time of a run's worst cycles went, and what to change.

`kernel_trace` cuts the trace into scenes, `scene` replays the scheduler, `walk` follows a thread through a
scene, `rules` name what it finds, and `causes` sets the worst cycles against typical ones.
"""

from wcrt.diagnosis.explanation import Explanation, can_explain, explain

__all__ = ["Explanation", "can_explain", "explain"]
