"""The system calls that code may not make, as a filter for Linux."""

import errno
import platform
import struct
from functools import cache

_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
# Each call's number on x86-64 and on arm64.
_Calls = dict[str, tuple[int, int | None]]
_ALWAYS: _Calls = {
    "socket": (41, 198),
    # Ways out of the process group, by which all children are found and killed.
    **{"setsid": (112, 157), "setpgid": (109, 154), "unshare": (272, 97), "setns": (308, 268)},
    # Ways into other processes and the kernel.
    **{"ptrace": (101, 117), "process_vm_readv": (310, 270), "process_vm_writev": (311, 271)},
    **{"add_key": (248, 217), "request_key": (249, 218), "keyctl": (250, 219), "bpf": (321, 280)},
    **{"perf_event_open": (298, 241), "userfaultfd": (323, 282), "inotify_add_watch": (254, 27)},
    **{"setpriority": (141, 140), "ioprio_set": (251, 30), "sched_setparam": (142, 118)},
    **{"sched_setscheduler": (144, 119), "sched_setattr": (314, 274)},
    # Memory that outlives a process or escapes its limits.
    **{"shmget": (29, 194), "shmat": (30, 196), "shmctl": (31, 195), "semget": (64, 190)},
    **{"semop": (65, 193), "semctl": (66, 191), "semtimedop": (220, 192), "msgget": (68, 186)},
    **{"msgsnd": (69, 189), "msgrcv": (70, 188), "msgctl": (71, 187), "mq_open": (240, 180)},
    **{"mq_unlink": (241, 181), "memfd_create": (319, 279)},
}
# Landlock does not guard a file's mode, owner, dates or attributes. These calls report success
# and do nothing, since an error would break `sed -i` and `shutil.copy`.
_METADATA: _Calls = {
    **{"chmod": (90, None), "fchmod": (91, 52), "fchmodat": (268, 53), "chown": (92, None)},
    **{"fchown": (93, 55), "lchown": (94, None), "fchownat": (260, 54), "utime": (132, None)},
    **{"utimes": (235, None), "futimesat": (261, None), "utimensat": (280, 88)},
    **{"setxattr": (188, 5), "lsetxattr": (189, 6), "fsetxattr": (190, 7)},
    **{"removexattr": (197, 14), "lremovexattr": (198, 15), "fremovexattr": (199, 16)},
}
_SIGNALS: _Calls = {
    **{"kill": (62, 129), "tkill": (200, 130), "tgkill": (234, 131)},
    **{"rt_sigqueueinfo": (129, 138), "rt_tgsigqueueinfo": (297, 240)},
}
_FALLOCATE, _SOCKETPAIR, _CLONE, _IOCTL = (285, 47), (53, 199), (56, 220), (16, 29)
_OWN_PROCESS_ONLY = ((302, 261), (203, 122))  # prlimit64 and sched_setaffinity
_FIRST_RECENT_CALL = 424  # io_uring, clone3 and all later ones, which programs can do without
_NEW_NAMESPACES, _STREAM, _AT_FDCWD = 0x7E020000, 1, 0xFFFFFF9C
_LOAD, _AND, _EQUAL, _AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, _FAIL, _KILL = 0x7FFF0000, 0x50000, 0x80000000


@cache
def build_filter(landlock_version: int | None = None) -> bytes:
    """With a Landlock version, it also covers what that version leaves open."""
    if platform.machine() not in _MACHINES:
        raise OSError(f"there is no system call filter for {platform.machine()}")
    column, architecture = _MACHINES[platform.machine()]

    def step(code: int, value: int, yes: int = 0, no: int = 0) -> bytes:
        return struct.pack("HBBI", code, yes, no, value)

    def when(numbers: tuple[int, int | None], *body: bytes) -> list[bytes]:
        number = numbers[column]
        return [] if number is None else [step(_EQUAL, number, no=len(body)), *body]

    def by_argument(index: int, mask: int, value: int, equal: bytes, other: bytes) -> list[bytes]:
        test = [step(_LOAD, 16 + 8 * index), step(_AND, mask), step(_EQUAL, value, no=1)]
        return [*test, equal, other]

    allow, deny = step(_RETURN, _ALLOW), step(_RETURN, _FAIL | errno.EPERM)
    steps = [step(_LOAD, 4), step(_EQUAL, architecture, yes=1), step(_RETURN, _KILL)]
    steps += [step(_LOAD, 0), step(_AT_LEAST, _FIRST_RECENT_CALL, no=1)]
    steps += [step(_RETURN, _FAIL | errno.ENOSYS)]
    denied = _ALWAYS | (_SIGNALS if landlock_version and landlock_version < 6 else {})
    for numbers in denied.values():
        steps += when(numbers, deny)
    steps += when(_FALLOCATE, step(_RETURN, _FAIL | errno.EOPNOTSUPP))
    steps += when(_SOCKETPAIR, *by_argument(1, 0xF, _STREAM, allow, deny))
    steps += when(_CLONE, *by_argument(0, _NEW_NAMESPACES, 0, allow, deny))
    for numbers in _OWN_PROCESS_ONLY:
        steps += when(numbers, *by_argument(0, 0xFFFFFFFF, 0, allow, deny))
    # Only the family that serves terminals and descriptors. The rest can change files' flags.
    no_such = step(_RETURN, _FAIL | errno.ENOTTY)
    steps += when(_IOCTL, *by_argument(1, 0xFF00, ord("T") << 8, allow, no_such))
    if landlock_version:
        pretend = step(_RETURN, _FAIL)
        # Path.touch creates a file only if setting its date to now, by its name, has failed.
        to_now = by_argument(2, 0xFFFFFFFF, 0, deny, pretend)
        by_name = [step(_LOAD, 16), step(_EQUAL, _AT_FDCWD, no=len(to_now) - 1)]
        steps += when(_METADATA["utimensat"], *by_name, *to_now)
        steps += [one for numbers in _METADATA.values() for one in when(numbers, pretend)]
    return b"".join([*steps, allow])
