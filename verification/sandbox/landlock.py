"""Confines this process's files and signals with Linux's Landlock. It needs no privileges."""

import ctypes
import os
import struct
import sys
from collections.abc import Iterable

# These system calls have the same numbers on every architecture.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_QUERY_VERSION = _RULE_PATH_BENEATH = 1
_PR_SET_NO_NEW_PRIVS = 38
_CAP_PERFMON = 1 << (38 - 32)  # In the second word.

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_TRUNCATE, _IOCTL_DEV = 1 << 14, 1 << 15
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL_DEV
_RIGHTS_BY_VERSION = {1: 13, 2: 14, 3: 15, 4: 15}  # 16 from version 5 on.
_SCOPE_SOCKETS_AND_SIGNALS = 0b11

TRUNCATION_SINCE = 3
SIGNALS_SINCE = 6

_libc = ctypes.CDLL(None, use_errno=True)


def version() -> int:
    """The kernel's Landlock version, or 0 if it has none."""
    if sys.platform != "linux":
        return 0
    return max(0, int(_libc.syscall(_CREATE_RULESET, None, 0, _QUERY_VERSION)))


def restrict(abi: int, readable: Iterable[str], writable: Iterable[str]) -> None:
    """From now on this process and its descendants reach only the files beneath these paths."""
    all_rights = (1 << _RIGHTS_BY_VERSION.get(abi, 16)) - 1
    scopes = _SCOPE_SOCKETS_AND_SIGNALS if abi >= SIGNALS_SINCE else 0
    attributes = struct.pack("=QQQ", all_rights, 0, scopes)
    ruleset = _checked(_libc.syscall(_CREATE_RULESET, attributes, len(attributes), 0))
    for path in readable:
        _allow(ruleset, path, _EXECUTE | _READ_FILE | _READ_DIR)
    for path in writable:
        _allow(ruleset, path, all_rights)
    _checked(_libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    _checked(_libc.syscall(_RESTRICT_SELF, ruleset, 0))
    os.close(ruleset)


def drop_capabilities(*, keep_counters: bool = False) -> None:
    """Leave root with no more power than any user. After `restrict`, exec cannot regain it."""
    header = ctypes.create_string_buffer(struct.pack("=Ii", 0x20080522, 0))
    # A GPU's driver opens its performance counters to CAP_PERFMON. Not every root has it.
    kept = struct.pack("=6I", 0, 0, 0, _CAP_PERFMON, _CAP_PERFMON, 0)
    if not keep_counters or _libc.capset(header, kept):
        _checked(_libc.capset(header, bytes(24)))


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH)
    except OSError:
        return  # Systems differ in which of the usual paths they have.
    if not os.path.isdir(path):  # noqa: PTH112 (pathlib is slow to import)
        rights &= _FILE_RIGHTS
    rule = struct.pack("=Qi", rights, descriptor)
    _checked(_libc.syscall(_ADD_RULE, ruleset, _RULE_PATH_BENEATH, rule, 0))
    if path.startswith("/proc/"):
        # A rule belongs to an inode, and procfs makes a new one unless the old is held open.
        os.set_inheritable(descriptor, True)
    else:
        os.close(descriptor)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
