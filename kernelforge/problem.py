"""The VLIW machine and its workload, as solution files get them from `import problem`."""

from verification.tasks.vliw.problem import *  # noqa: F403
from verification.tasks.vliw.problem import __all__ as __all__
