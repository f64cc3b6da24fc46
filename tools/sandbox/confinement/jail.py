"""A script that starts one confined program, and leaves none of its children alive.

It starts on every call, so it imports little. Its orders come on stdin. When stdin closes,
because the call is given up or onbelay has died, it kills everything.
"""

import _thread
import marshal
import os
import resource
import sys

_SIGKILL = 9
_SET_SECCOMP, _SET_SUBREAPER, _SET_NO_NEW_PRIVS = 22, 36, 38
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_MAKE_DEVICES = 1 << 6 | 1 << 11


def libc(function: str, *arguments: int | bytes | None) -> int:
    import ctypes

    wide = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*wide)
    if result < 0:
        raise OSError(f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


def landlock_version() -> int:
    return libc("syscall", _CREATE_RULESET, None, 0, 1)


def words(*values: int, size: int = 8) -> bytes:
    return b"".join(value.to_bytes(size, sys.byteorder) for value in values)


def confine(rules: dict[str, list[str]], seccomp: bytes) -> None:
    import ctypes

    version = landlock_version()
    handled = (1 << {1: 13, 2: 14, 3: 15, 4: 15}.get(version, 16)) - 1
    scopes = words(0, 3) if version >= 6 else b""  # no signals or abstract sockets to the outside
    attributes = words(handled) + scopes
    ruleset = libc("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    rights = {
        "list": _READ_DIR,
        "read": _EXECUTE | _READ_FILE | _READ_DIR,
        "write": handled & ~_MAKE_DEVICES,
    }
    for kind, paths in rules.items():
        for path in filter(os.path.exists, paths):
            allowed = rights[kind]
            if not os.path.isdir(path):  # noqa: PTH112  (pathlib is slow to import)
                allowed &= _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
            handle = os.open(path, os.O_PATH)
            libc("syscall", _ADD_RULE, ruleset, 1, words(allowed) + words(handle, size=4), 0)
            os.close(handle)
    libc("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    libc("capset", words(0x20080522, 0, size=4), bytes(24))  # root keeps none of its powers
    libc("syscall", _RESTRICT_SELF, ruleset, 0)
    program = ctypes.create_string_buffer(seccomp)
    header = words(len(seccomp) // 8, size=2) + bytes(6) + words(ctypes.addressof(program))
    libc("prctl", _SET_SECCOMP, 2, header, 0, 0)


def kill(group: int, after_input: bool = False) -> None:
    if after_input:
        os.read(0, 1)
    try:  # noqa: SIM105  (contextlib is slow to import)
        os.killpg(group, _SIGKILL)
    except OSError:
        pass


def main() -> None:
    command, environment, limits, rules, seccomp = marshal.load(sys.stdin.buffer)
    os.set_inheritable(int(sys.argv[1]), False)  # it tells onbelay when this script has ended
    if sys.platform == "linux":
        libc("prctl", _SET_SUBREAPER, 1, 0, 0, 0)  # orphans become ours to wait for
    ready, starting = os.pipe()
    if (child := os.fork()) == 0:
        os.setpgid(0, 0)  # seccomp keeps its children from leaving this group
        os.close(starting)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.nice(5)  # so that the watchdog is not crowded out
        for name, most in limits.items():
            hard = resource.getrlimit(getattr(resource, name))[1]
            resource.setrlimit(
                getattr(resource, name), (min(most, hard) if hard > 0 else most,) * 2
            )
        if rules:
            confine(rules, seccomp)
        elif seccomp:  # bubblewrap installs it
            source, sink = os.pipe()
            os.write(sink, seccomp)
            os.set_inheritable(source, True)
            command[1:1] = ["--seccomp", str(source)]
        libc("signal", 13, 0)  # Python ignores SIGPIPE, which pipelines rely on
        os.execve(command[0], command, environment)
    os.close(starting)
    os.read(ready, 1)
    _thread.start_new_thread(kill, (child, True))
    while (ended := os.wait())[0] != child:
        pass
    kill(child)
    try:
        while True:
            os.wait()
    except ChildProcessError:
        status = os.waitstatus_to_exitcode(ended[1])
        os._exit(status if status >= 0 else 128 - status)


if __name__ == "__main__":
    main()
