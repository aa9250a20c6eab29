"""One job's samples, in memory and in the store."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from backend.optimize.llm.model import Reply
from backend.optimize.llm.prompt import NO_ROOM
from backend.optimize.llm.replies import NoCodeError, code_in
from backend.optimize.llm.token_limits import seems_cut
from backend.runtime.context import JobContext
from storage.records import NewSample, Sample, SampleTexts
from verification.core.candidate import Candidate

_CHARACTERS_PER_TOKEN = 3


class Question(NamedTuple):
    attempt: int
    prompt: str
    parent_id: int | None


class Transcript:
    def __init__(self, context: JobContext) -> None:
        self._context, self._store = context, context.store
        self._samples: dict[int, dict[int, Sample]] = {}
        self.tokens = 0
        """Estimated for the samples whose endpoint did not tell. It only holds the budget."""
        self.caution = ""
        """What is amiss with the server, for the job's status."""
        self._model: str | None = None
        for sample in self._store.samples.of_job(context.job.id):
            self.note(sample)

    @property
    def last_attempt(self) -> int:
        return max(self._samples, default=0)

    def of(self, attempt: int) -> list[Sample]:
        return sorted(self._samples.get(attempt, {}).values(), key=lambda each: each.number)

    def question_of(self, attempt: int) -> Question:
        sample = self.of(attempt)[0]
        return Question(attempt, self._store.samples.texts(sample.id).prompt, sample.parent_id)

    def candidate_of(self, sample: Sample) -> Candidate:
        return self._candidate(self._store.samples.texts(sample.id).code or "", sample.parent_id)

    def taker(self, question: Question, number: int) -> Callable[[Reply, float], Sample]:
        """What stores that sample's reply. Any thread may call it."""

        def take(reply: Reply, seconds: float) -> Sample:
            code = digest = flaw = None
            try:
                language, thought = self._context.kit.prompter.language, bool(reply.thinking)
                code = code_in(reply.text, language, is_cut_off=reply.is_cut_off, thought=thought)
                digest = self._candidate(code, question.parent_id).digest
            except NoCodeError as error:
                is_crowded = reply.is_cut_off and reply.room
                flaw = f"{NO_ROOM}: {reply.room:,} tokens" if is_crowded else str(error)
            sample = NewSample(
                *(question.attempt, number, question.parent_id, reply.model, reply.temperature),
                *(reply.input_tokens, reply.output_tokens, seconds, digest, flaw),
            )
            texts = SampleTexts(question.prompt, reply.text, reply.thinking, code)
            return self._store.samples.add(self._context.job, sample, texts)

        return take

    def note_new(self, sample: Sample) -> None:
        """Says, once each, what the reply shows to be amiss."""
        caution, counted = "", sample.input_tokens
        if self._model not in (None, sample.model):
            caution = f"the server now answers as {sample.model}, and earlier as {self._model}"
        elif counted and seems_cut(self._store.samples.texts(sample.id).prompt, counted):
            caution = (
                f"the server seems to cut the prompt, as it counts only {counted:,} tokens. "
                "Give it a longer context; for Ollama, set OLLAMA_CONTEXT_LENGTH"
            )
        if caution not in ("", self.caution):
            self.caution = caution
            self._context.log(f"Attempt {sample.attempt}: {caution}.")
        self.note(sample)

    def note(self, sample: Sample) -> None:
        self._model = sample.model
        self._samples.setdefault(sample.attempt, {})[sample.number] = sample
        if sample.input_tokens is not None and sample.output_tokens is not None:
            self.tokens += sample.input_tokens + sample.output_tokens
        else:
            texts = self._store.samples.texts(sample.id)
            self.tokens += len(texts.prompt + texts.thinking + texts.reply) // _CHARACTERS_PER_TOKEN

    def settle(self, sample: Sample, feedback: str, summary: str) -> None:
        self._store.samples.give_feedback(self._context.job, sample.id, feedback)
        self._samples[sample.attempt][sample.number] = replace(sample, feedback=feedback)
        self._context.log(f"Attempt {sample.attempt}, sample {sample.number}: {summary}")

    def _candidate(self, code: str, parent_id: int | None) -> Candidate:
        """The files beside its parent stay beside it."""
        parent = self._store.results.candidate(parent_id) if parent_id else None
        beside = (
            {name: text for name, text in parent.files.items() if name != parent.entry}
            if parent
            else {}
        )
        name = self._context.kit.name_for(code)
        name = f"new_{name}" if name in beside else name
        return Candidate(name, {**beside, name: code})
