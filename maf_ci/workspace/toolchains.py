"""What a command needs of the host: harmless variables, and the folders in which its tools are installed."""

import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit

_PATH_VARIABLES = """
    ANDROID_HOME ASDF_DATA_DIR ASDF_DIR CONDA_PREFIX DEVELOPER_DIR DOTNET_ROOT GOROOT JAVA_HOME NVM_DIR
    PLAYWRIGHT_BROWSERS_PATH PYENV_ROOT RBENV_ROOT RUSTUP_HOME SDKROOT VIRTUAL_ENV VOLTA_HOME MISE_DATA_DIR
    LD_LIBRARY_PATH PKG_CONFIG_PATH PIP_FIND_LINKS PIP_CONSTRAINT
    CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS PIP_CERT REQUESTS_CA_BUNDLE SSL_CERT_DIR SSL_CERT_FILE
""".split()  # noqa: SIM905
_OTHER_VARIABLES = """
    PATH LANG LANGUAGE TZ CI SOURCE_DATE_EPOCH CC CXX PYENV_VERSION RBENV_VERSION RUSTUP_TOOLCHAIN GOFLAGS GOTOOLCHAIN
    HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy GOPROXY NPM_CONFIG_REGISTRY npm_config_registry
    PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_DEFAULT_TIMEOUT PIP_DISABLE_PIP_VERSION_CHECK
    UV_DEFAULT_INDEX UV_INDEX_URL UV_NATIVE_TLS UV_SYSTEM_CERTS
""".split()  # noqa: SIM905
# Version managers look in the home folder, and commands get another one.
_MANAGERS = {
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
    "NVM_DIR": ".nvm",
    "PYENV_ROOT": ".pyenv",
    "RBENV_ROOT": ".rbenv",
    "RUSTUP_HOME": ".rustup",
    "VOLTA_HOME": ".volta",
}
_IN_HOME = (".local/lib", ".local/pipx", ".local/share/pipx", ".local/share/uv/python", ".local/share/uv/tools")
_BESIDE_BIN = ("lib", "lib64", "libexec", "include", "Cellar", "opt")
_CREDENTIAL_IN_URL = re.compile(r"@|://[^\s]*\?")


def host_environment() -> dict[str, str]:
    home = Path.home()
    env = {name: str(home / folder) for name, folder in _MANAGERS.items() if os.path.isdir(home / folder)}
    if os.path.isdir(home / ".local/lib"):
        env["PYTHONUSERBASE"] = str(home / ".local")
    for name, value in os.environ.items():
        if (
            name == "PATH"
            or name in _PATH_VARIABLES
            or name.startswith("LC_")
            or (name in _OTHER_VARIABLES and not _CREDENTIAL_IN_URL.search(value))
        ):
            env[name] = value
    return {"PATH": os.defpath, "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8", **env}


def host_folders(env: Mapping[str, str]) -> Iterator[Path]:
    """The toolchains that the host's variables name, and maf's own Python, which brings ruff."""
    yield from (Path.home() / folder for folder in _IN_HOME)
    for name in _PATH_VARIABLES:
        yield from (Path(entry) for entry in env.get(name, "").split(os.pathsep) if os.path.isabs(entry))
    for prefix in (sys.prefix, sys.base_prefix):
        yield from installation(Path(prefix, "bin"))


def installation(programs: Path) -> Iterator[Path]:
    """A folder of programs, and what they need from around it."""
    prefix = programs.parent
    yield programs
    if programs.name in (".bin", "shims") and not _is_personal(prefix):
        yield prefix
    elif os.path.isfile(prefix / "pyvenv.cfg"):
        yield prefix
        yield from _base_python(programs / "python")
        yield from _editable_projects(prefix)
    elif programs.name == "bin" and not _is_personal(prefix):
        yield from (
            prefix / name
            for name in (*_BESIDE_BIN, "share", "conda-meta", "ssl", "pkg", "src", "conf", "go.env", "VERSION")
        )
        yield from _editable_projects(prefix)


def linked_installations(programs: Path) -> Iterator[Path]:
    """Where the links in a folder of programs lead, such as `bin/go` to `go/bin/go`."""
    links = (Path(os.path.realpath(entry)) for entry in programs.glob("*") if entry.is_symlink())
    targets = {target for target in links if os.path.isfile(target) and os.access(target, os.X_OK)}
    yield from targets
    for folder in {target.parent for target in targets if target.parent.name == "bin"} - {programs}:
        yield from installation(folder)


def _is_personal(prefix: Path) -> bool:
    return prefix.name == ".local" or prefix in (Path.home(), Path("/root")) or prefix.parent == Path("/home")


def _base_python(python: Path) -> Iterator[Path]:
    if python.is_symlink():
        # The link may lead through another one, as with uv's folder for a minor version.
        for target in {python.parent / python.readlink(), python.resolve()}:
            if target.parent != python.parent:
                yield from (target.parent.parent / name for name in (target.parent.name, *_BESIDE_BIN))


def _editable_projects(prefix: Path) -> Iterator[Path]:
    for record in prefix.glob("lib/python*/site-packages/*.dist-info/direct_url.json"):
        try:
            origin = json.loads(record.read_bytes())
            if origin["dir_info"]["editable"]:
                yield Path(unquote(urlsplit(origin["url"]).path))
        except (OSError, ValueError, KeyError):
            continue
