"""Replay's controls: the choice of a job or a recording, and the player."""

import atexit
import io
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import streamlit as st

from backend.recordings.reading import SHIPPED, import_recording
from backend.recordings.writing import SUFFIX
from dashboard import actions
from dashboard.replay.timeline import Timeline
from dashboard.session import open_store, shared
from dashboard.url import NotFoundError, job_in_url, keep_in_url, replace_url
from dashboard.widgets.uploads import Uploads, upload_button
from storage.records import Job
from storage.store import Store

_OFFERED = 200
SPEEDS = (1, 2, 5, 10, 30, 60, 120, 600, 3600, 21_600)

_USUAL_SECONDS = 60


def choose_timeline() -> Timeline:
    """The one in the URL; or else the newest job that has ended, or the first recording."""
    linked = job_in_url()
    jobs = [*filter(None, [linked]), *open_store().jobs.newest(_OFFERED)]
    ended = {f"Job {x.id}: {x.title}": x for x in jobs if x.attempt and not x.state.active}
    shipped = {
        f"Recording: {x.stem.replace('-', ' ')}": x for x in sorted(SHIPPED.glob(f"*{SUFFIX}"))
    }
    offered: dict[str, Job | Path] = {**ended, **shipped}
    wanted = st.query_params.get("recording")
    named = [title for title, path in shipped.items() if path.stem == wanted]
    if wanted and not named:
        raise NotFoundError("recording", wanted)
    if linked and linked not in ended.values():
        raise NotFoundError("ended run to play of job", f"{linked.id}, which is {linked.state}")
    st.session_state["played"] = title = next(iter(named or offered))

    def choose() -> None:
        chosen = offered[st.session_state["played"]]
        replace_url({"recording": chosen.stem} if isinstance(chosen, Path) else {"job": chosen.id})

    st.selectbox(
        "Job",
        list(offered),
        key="played",
        on_change=choose,
        width=340,
        label_visibility="collapsed",
    )
    chosen = offered[title]
    if isinstance(chosen, Path):
        keep_in_url("recording", chosen.stem)
        return _of_file(chosen)
    keep_in_url("job", chosen.id)  # A job that ends meanwhile must not take its place.
    return _of_job(chosen.id, chosen.attempt)


def show_import() -> None:
    def take(uploads: Uploads) -> bool:
        ((name, content),) = uploads.items()
        if job := actions.import_job(io.BytesIO(content), name):
            replace_url({"job": job.id})
        return bool(job)

    upload_button("Import", "A job that was exported. Nothing in it is run.", "import", take)


@shared
def _of_job(job_id: int, attempt: int) -> Timeline:
    return Timeline(open_store(), open_store().jobs.get(job_id))


@st.cache_resource(show_spinner=False)
def _of_file(path: Path) -> Timeline:
    """The file is imported into a temporary store, so that read-only visitors can play it."""
    folder = tempfile.TemporaryDirectory(prefix="kernelforge-recording-")
    atexit.register(folder.cleanup)
    store = Store(Path(folder.name))
    return Timeline(store, import_recording(store, path, path.name))


@dataclass(frozen=True)
class Playhead:
    length: float
    speed: int
    position: float
    playing_since: float | None = None

    @classmethod
    def at_end_of(cls, length: float) -> "Playhead":
        """Its speed plays the whole in about a minute."""
        speed = next((each for each in SPEEDS if length / each <= 1.1 * _USUAL_SECONDS), SPEEDS[-1])
        return cls(length, speed, length)

    @property
    def now(self) -> float:
        played = time.monotonic() - self.playing_since if self.playing_since else 0
        return min(self.position + played * self.speed, self.length)

    @property
    def is_playing(self) -> bool:
        return self.playing_since is not None and self.now < self.length

    def moved(self, position: float, speed: int | None = None) -> "Playhead":
        since = time.monotonic() if self.is_playing else None
        return replace(self, position=position, speed=speed or self.speed, playing_since=since)

    def paused(self) -> "Playhead":
        return replace(self, position=self.now, playing_since=None)

    def playing(self) -> "Playhead":
        position = self.now if self.now < self.length else 0
        return replace(self, position=position, playing_since=time.monotonic())


class Player:
    def __init__(self, name: str, length: float) -> None:
        self._key = f"playhead_{name}_{length}"
        st.session_state.setdefault(self._key, Playhead.at_end_of(length))

    @property
    def head(self) -> Playhead:
        head: Playhead = st.session_state[self._key]
        return head

    def show_controls(self) -> None:
        state, speed = st.session_state, f"{self._key}_speed"
        # Two buttons and no toggle, so that a click that is heard twice does not undo itself.
        pause, play = ("Pause", "pause", Playhead.paused), ("Play", "play_arrow", Playhead.playing)
        label, icon, change = pause if self.head.is_playing else play
        st.button(
            label,
            key=icon,
            icon=f":material/{icon}:",
            type="primary",
            on_click=lambda: self._set(change(self.head)),
        )
        state[speed] = self.head.speed
        st.selectbox(
            "Speed",
            SPEEDS,
            format_func="{:,}×".format,
            key=speed,
            on_change=lambda: self._set(self.head.moved(self.head.now, state[speed])),
            label_visibility="collapsed",
            width=120,
        )

    def jump(self, share: float) -> None:
        self._set(self.head.moved(share * self.head.length))

    def _set(self, head: Playhead) -> None:
        st.session_state[self._key] = head
