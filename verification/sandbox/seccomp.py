"""Refuses the system calls that Landlock does not govern, through the system's libseccomp."""

import ctypes
import errno
import os

_LIBRARY = "libseccomp.so.2"
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050000
_NOT_EQUAL, _MASKED_EQUAL = 1, 7

_REFUSED = {
    "the network": "socket io_uring_setup",
    "leaving the process group that is killed at the end": "setsid",
    "changing a file without opening it": """chmod fchmod fchmodat chown fchown lchown fchownat
        utime utimes futimesat utimensat setxattr lsetxattr fsetxattr removexattr lremovexattr
        fremovexattr""",
    "filling the disk in an instant": "fallocate",
    "secrets in the kernel's key rings": "keyctl add_key request_key",
    "memory that is shared, uncounted, or outlives its process": """memfd_create shmget shmat
        shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl mq_open mq_unlink""",
    "watching or changing the system": """unshare setns mount bpf perf_event_open userfaultfd
        inotify_add_watch fanotify_init syslog ioprio_set""",
}
# fchmodat2, setxattrat, removexattrat and file_setattr: too new for some libseccomp versions to
# know by name, and numbered alike on every architecture.
_REFUSED_NUMBERS = (452, 463, 466, 469)
# A process may apply these only to itself, which it names as 0 in this argument.
_SELF_ONLY = {
    "prlimit64": 0,
    "setpriority": 1,
    "sched_setaffinity": 0,
    "sched_setattr": 0,
    "sched_setparam": 0,
    "sched_setscheduler": 0,
}
_SIGNALLING = "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo pidfd_send_signal"
_NEEDED_BY_CUDA = ("socket", "memfd_create")
_AF_UNIX, _SOCK_STREAM, _SOCK_SEQPACKET, _PRIO_PROCESS = 1, 1, 5, 0
_F_SETOWN, _F_SETOWN_EX = 8, 15
_SET_FILE_FLAGS = (0x40086602, 0x401C5820)  # FS_IOC_SETFLAGS and FS_IOC_FSSETXATTR


class _Comparison(ctypes.Structure):
    _fields_ = (
        ("argument", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("first", ctypes.c_uint64),
        ("second", ctypes.c_uint64),
    )


def available() -> bool:
    try:
        ctypes.CDLL(_LIBRARY)
    except OSError:
        return False
    return True


def restrict(*, signals: bool, truncation: bool, gpu: bool = False, accepts: bool = False) -> None:
    """Load the filter. Two flags refuse what this kernel's Landlock is too old to confine."""
    library = ctypes.CDLL(_LIBRARY)
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(_ALLOW))

    def refuse(call: str | int, *when: _Comparison, error: int = errno.EPERM) -> None:
        if isinstance(call, str):
            call = library.seccomp_syscall_resolve_name(call.encode())
        comparisons = (_Comparison * len(when))(*when)
        action = _REFUSE | error
        _check(library.seccomp_rule_add_array(context, action, call, len(when), comparisons))

    for name in " ".join(_REFUSED.values()).split():
        if not (gpu and name in _NEEDED_BY_CUDA):
            refuse(name)
    if gpu:
        # The driver may open a Unix socket, but finds nobody to talk to.
        refuse("socket", _Comparison(0, _NOT_EQUAL, _AF_UNIX))
        for socket_type in set(range(16)) - {_SOCK_STREAM, _SOCK_SEQPACKET}:
            refuse("socket", _Comparison(1, _MASKED_EQUAL, 0xF, socket_type))
        refuse("connect", error=errno.ENOENT)
    if gpu and not accepts:
        refuse("accept")
        refuse("accept4")
    refuse("setpgid", error=0)  # It seems to work, as ninja gives up otherwise.
    for number in _REFUSED_NUMBERS:
        refuse(number)
    for name, argument in _SELF_ONLY.items():
        refuse(name, _Comparison(argument, _NOT_EQUAL, 0))
    refuse("setpriority", _Comparison(0, _NOT_EQUAL, _PRIO_PROCESS))
    # One end of a datagram pair could still send to any socket that has a path.
    for socket_type in set(range(16)) - {_SOCK_STREAM}:
        refuse("socketpair", _Comparison(1, _MASKED_EQUAL, 0xF, socket_type))
    for request in _SET_FILE_FLAGS:
        refuse("ioctl", _Comparison(1, _MASKED_EQUAL, 0xFFFFFFFF, request))
    if signals:
        for name in _SIGNALLING.split():
            refuse(name)
        for command in (_F_SETOWN, _F_SETOWN_EX):
            refuse("fcntl", _Comparison(1, _MASKED_EQUAL, 0xFFFFFFFF, command))
    if truncation:
        refuse("truncate")
        refuse("openat2")
        read_only_yet_truncating = (os.O_ACCMODE | os.O_TRUNC, os.O_TRUNC)
        refuse("open", _Comparison(1, _MASKED_EQUAL, *read_only_yet_truncating))
        refuse("openat", _Comparison(2, _MASKED_EQUAL, *read_only_yet_truncating))
    _check(library.seccomp_load(context))


def _check(result: int) -> None:
    if result < 0:
        raise OSError(-result, f"seccomp: {os.strerror(-result)}")
