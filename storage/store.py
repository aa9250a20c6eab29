"""The one object through which everything else reaches the database."""

from pathlib import Path

from storage import location
from storage.artifacts import ArtifactFolder
from storage.database import Database
from storage.errors import StoreError
from storage.inputs import InputFolder
from storage.jobs import JobQueue
from storage.journal import Journal
from storage.migrate import migrate
from storage.profiles import Profiles
from storage.results import Results
from storage.runs import Runs
from storage.samples import Samples
from storage.telemetry import Telemetry
from storage.workers import WorkerRoster


class Store:
    def __init__(self, home: Path, url: str | None = None) -> None:
        """Open the store, creating or migrating it as needed."""
        try:
            home.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            message = f"cannot create {home}: {error.strerror}; set KERNELFORGE_HOME to a folder"
            raise StoreError(message) from None
        self.home = home
        self.database = Database(url) if url else Database.in_file(home / "kernelforge.db")
        migrate(self.database)
        self.jobs = JobQueue(self.database)
        self.workers = WorkerRoster(self.database)
        self.journal = Journal(self.database)
        self.artifacts = ArtifactFolder(self.database, home / "artifacts")
        self.inputs = InputFolder(home / "inputs")
        self.telemetry = Telemetry(self.database)
        self.profiles = Profiles(self.database)
        self.runs = Runs(self.database)
        self.samples = Samples(self.database)
        self.results = Results(self.database, self.artifacts)

    @classmethod
    def from_environment(cls) -> "Store":
        return cls(location.home(), location.database_url())
