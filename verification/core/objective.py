"""What a task's results are ranked by, and the range of its rewards."""

from dataclasses import dataclass

from verification.core.verdict import Verdict


@dataclass(frozen=True)
class Objective:
    """The metric that a task wants smaller."""

    metric: str
    unit: str
    baseline: float | None = None
    target: float | None = None
    target_speedup: float | None = None
    """For a task with no `target` in the metric's own unit."""
    lowest_reward: float = -1.0
    highest_reward: float | None = None
    """None if every gain earns more."""

    @property
    def title(self) -> str:
        return self.metric.replace("_", " ").capitalize()

    def of(self, verdict: Verdict) -> float | None:
        """Only a correct candidate has a result, and only if it could be measured."""
        value = verdict.metrics.get(self.metric) if verdict.correct else None
        return None if value is None else float(value)

    def format(self, value: float) -> str:
        return f"{value:,.12g} {self.unit}".replace(" %", "%")

    def summarize(self, verdict: Verdict) -> str:
        value = self.of(verdict)
        return verdict.status.value if value is None else f"correct, {self.format(value)}"

    def is_met(self, verdict: Verdict, speedup: float | None = None) -> bool:
        """Whether the verdict reaches this speedup, or by default the task's own target."""
        own = self.baseline / self.target if self.baseline and self.target else self.target_speedup
        wanted = speedup or own
        return verdict.speedup is not None and wanted is not None and verdict.speedup >= wanted

    def has_top_reward(self, verdict: Verdict) -> bool:
        """Where no reward is the highest, meeting the target counts as the top."""
        if self.highest_reward is None:
            return self.is_met(verdict)
        return verdict.reward == self.highest_reward
