"""Where the store lives."""

import os
import re
from pathlib import Path

import platformdirs

SQLITE_FILE = "kernelforge.db"

_NETWORK_TYPES = re.compile(
    r"nfs\d?|cifs|smb\w*|afpfs|webdav|afs|9p|ceph|lustre|gpfs|beegfs|panfs|wekafs"
    r"|fuse\.(sshfs|glusterfs|ceph\S*|s3fs|gcsfuse|rclone|juicefs)"
)


def home() -> Path:
    chosen = os.environ.get("KERNELFORGE_HOME")
    return Path(chosen or platformdirs.user_data_dir("kernelforge")).expanduser().resolve()


def database_url() -> str | None:
    """The URL that replaces the SQLite file in the home folder, if there is one."""
    return os.environ.get("KERNELFORGE_DB") or None


def artifacts_url() -> str | None:
    """The fsspec URL where hosts share the store's files, if there is one."""
    return os.environ.get("KERNELFORGE_ARTIFACTS") or None


def network_file_system(path: Path) -> str | None:
    """Its type, if the path lies on one."""
    import psutil

    parents = path.resolve().parents
    mounts = [x for x in psutil.disk_partitions(all=True) if Path(x.mountpoint) in parents]
    # Of those at one place, the last covers the others.
    kind = max(reversed(mounts), key=lambda each: len(each.mountpoint)).fstype if mounts else ""
    return kind if _NETWORK_TYPES.fullmatch(kind) else None
