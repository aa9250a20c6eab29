"""The `llm` proposer: ask for some samples, wait for their verdicts, and feed those back.

Every reply is stored as it arrives, so a resumed job asks only for those that it lacks.
"""

from collections import Counter
from concurrent.futures import Future

from backend.optimize.llm.client import ModelClient
from backend.optimize.llm.model import ModelError, Request, SampleError
from backend.optimize.llm.options import LoopOptions, ModelOptions
from backend.optimize.llm.prompt import feedback_on, feedback_on_flaw, write_prompt
from backend.optimize.llm.transcript import Question, Transcript
from backend.optimize.mistakes import describe_mistakes, mistakes_on
from backend.optimize.proposer import Proposal, Proposer, Trial
from backend.runtime.context import JobContext
from backend.runtime.jobs.profile import measured
from backend.runtime.records import hints_of, profile_of
from storage.records import Sample
from verification.core.candidate import Candidate, read_text
from verification.cuda.profiles.profilers import ProfilerError


class LlmProposer(Proposer):
    narrates = True

    def __init__(
        self,
        context: JobContext,
        given: Candidate | None,
        model: ModelOptions,
        options: LoopOptions,
    ) -> None:
        self._context, self._options = context, options
        self._prompter = context.kit.prompter
        self._task_prompt = (
            read_text(options.prompt) if options.prompt else self._prompter.statement
        )
        self._transcript = Transcript(context)
        self._trials: dict[str, Trial] = {}  # By digest, like the next.
        self._proposed = set(context.store.samples.candidate_ids(context.job.id))
        self._inherited = set(self._proposed)  # The loop judges these: what was given, or resumed.
        self._requests: dict[int, Future[Sample]] = {}
        self._attempt = self._transcript.last_attempt
        self._has_asked = not self._attempt  # A resumed attempt may still lack samples.
        self._ending = ""
        self._failure: ModelError | None = None
        self._client = ModelClient(model, context.log)
        context.log(f"Asking {self._client.endpoint}.")

    @property
    def is_busy(self) -> bool:
        return not self._ending

    @property
    def progress(self) -> float:
        judged = sum(each.feedback is not None for each in self._transcript.of(self._attempt))
        return (
            max(self._attempt - 1 + judged / self._options.samples, 0) / self._options.max_attempts
        )

    @property
    def status(self) -> str:
        doing = self._ending or f"attempt {max(self._attempt, 1)} of {self._options.max_attempts}"
        return "; ".join(filter(None, (self._transcript.caution, doing)))

    def observe(self, trial: Trial) -> None:
        self._trials[trial.candidate.digest] = trial
        self._proposed.add(trial.candidate.digest)
        self._give_feedback()

    def propose(self) -> Proposal | None:
        self._take_replies()
        self._give_feedback()
        unjudged = [each for each in self._transcript.of(self._attempt) if each.feedback is None]
        for sample in unjudged:
            if sample.digest and sample.digest not in self._proposed:
                self._proposed.add(sample.digest)
                return Proposal(self._transcript.candidate_of(sample), sample.parent_id)
        if self._failure and not unjudged:  # What came before it has been paid for, so is judged.
            raise self._failure
        if self._inherited <= self._trials.keys() and not self._ending:
            if not self._has_asked:
                self._ask(self._transcript.question_of(self._attempt))
            elif not unjudged and not self._requests:
                self._begin_attempt()
        return None

    def wind_down(self) -> bool:
        if not self._ending:
            self._end("the time is up")
            self._take_replies()
            if not self._transcript.last_attempt:
                self._failure = ModelError("the model gave no reply in the time allowed")
        return True

    def close(self) -> None:
        self._client.close()

    def _begin_attempt(self) -> None:
        judged = (
            each
            for each in self._trials.values()
            if each.verdict and each.verdict.reward is not None
        )
        best = min(judged, key=lambda each: each.rank, default=None)
        if reason := self._reason_to_end(best):
            self._end(reason)
            return
        feedback = {each.number: each.feedback or "" for each in self._transcript.of(self._attempt)}
        self._attempt += 1
        base, store, task = self._base(best), self._context.store, self._context.job.task
        mistakes = "" if self._options.no_memory else describe_mistakes(mistakes_on(store, task))
        statement = f"{self._task_prompt.strip()}\n\n{mistakes}"
        to_beat = best.verdict if best and best is not base else None
        prompt = write_prompt(
            statement, self._prompter, base, feedback, self._profiled(base), to_beat
        )
        self._ask(Question(self._attempt, prompt, base.candidate_id if base else None))

    def _base(self, best: Trial | None) -> Trial | None:
        """The best correct candidate, among those on which patience has run out least often."""
        earlier = (
            x for attempt in range(1, self._attempt) for x in self._transcript.of(attempt)[:1]
        )
        attempts, patience = Counter(each.parent_id for each in earlier), self._options.patience
        correct = (each for each in self._trials.values() if each.objective is not None)
        return min(
            correct, key=lambda x: (attempts[x.candidate_id] // patience, x.rank), default=best
        )

    def _profiled(self, best: Trial | None) -> list[str]:
        context, store = self._context, self._context.store
        if not (best and best.verdict and best.verdict.correct):
            return []
        profile = profile_of(store, context.job.task, best.candidate.digest)
        if self._options.profile and not profile:
            try:
                profile = measured(context, best.candidate)
                store.profiles.record(context.job, best.candidate_id, profile.to_dict())
            except ProfilerError as error:
                context.log(f"Candidate {best.candidate_id} was not profiled: {error}")
        return hints_of(profile, best.verdict) if profile else []

    def _reason_to_end(self, best: Trial | None) -> str | None:
        options = self._options
        if (
            best
            and best.verdict
            and self._context.kit.task.objective.is_met(best.verdict, options.target_speedup)
        ):
            return "the target is reached"
        if self._attempt >= options.max_attempts:
            return "the attempts are used up"
        if options.token_budget and self._transcript.tokens >= options.token_budget:
            return "the token budget is used up"
        return None

    def _ask(self, question: Question) -> None:
        options, self._has_asked = self._options, True
        answered = {each.number for each in self._transcript.of(question.attempt)}
        for number in sorted(set(range(1, options.samples + 1)) - answered):
            request = Request(question.prompt, options.temperature_of(number), options.max_tokens)
            self._requests[number] = self._client.ask(
                request, self._transcript.taker(question, number)
            )

    def _take_replies(self) -> None:
        """A sample that never comes is left out. Only a whole attempt lost is a failure."""
        for number, request in list(self._requests.items()):
            if not request.done():
                continue
            del self._requests[number]
            try:
                if not request.cancelled():
                    self._transcript.note_new(request.result())
            except ModelError as error:
                has_others = self._requests or self._transcript.of(self._attempt)
                if isinstance(error, SampleError) and has_others:
                    self._context.log(
                        f"Attempt {self._attempt}, sample {number} never came: {error}"
                    )
                else:
                    self._failure = self._failure or error
                    self._end("the model failed")

    def _give_feedback(self) -> None:
        for sample in self._transcript.of(self._attempt):
            trial = self._trials.get(sample.digest or "")
            if sample.feedback is not None:
                continue
            if sample.flaw:
                self._transcript.settle(sample, feedback_on_flaw(sample.flaw), sample.flaw)
            elif trial and trial.verdict:
                verdict = trial.verdict
                said = self._context.kit.task.objective.summarize(verdict)
                said += "" if verdict.correct else f": {verdict.message}"
                feedback = feedback_on(trial.candidate, verdict, self._prompter)
                self._transcript.settle(
                    sample, feedback, f"{said} (candidate {trial.candidate_id})"
                )

    def _end(self, reason: str) -> None:
        if not self._ending:
            self._ending = reason
            self._client.close()
