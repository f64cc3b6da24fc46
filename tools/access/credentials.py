"""Where programs keep logins, tokens, keys and what was typed into them.

A store is known by the end of its whole path, so it is also found from a workspace below the home
folder, and in a copy of a home folder.
"""

import re
from collections.abc import Callable, Iterable
from functools import cache

_HISTORIES = (
    *(".*_history*", ".*-history", ".history", ".histfile"),
    *(".zhistory", ".rhistory", ".rapp.history", ".octave_hist", ".dbshell", ".lesshst"),
    *(".viminfo", ".zsh_sessions", ".bash_sessions", "fish_history", "*host_history.txt"),
    *(".ipython/*/history.sqlite*", ".julia/logs", ".mongodb", ".ghc/ghci_history"),
)
_TOKENS = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker/config.json", ".oci", ".gsutil"),
    *(".boto", ".s3cfg", ".passwd-s3fs", ".aliyun", ".bluemix", ".mc/config.json", ".minikube"),
    *(".vault-token", ".terraformrc", "terraform.rc", "credentials.tfrc.json", ".databrickscfg"),
    *(".pulumi/credentials.json", ".fly/config.yml", ".netlify/config.json", ".railway"),
    *(".wrangler/config", ".cloudflared", ".ngrok2", ".sentryclirc", ".snowsql", ".snowflake"),
    *("_netrc", ".authinfo*", ".my.cnf", ".mylogin.cnf", ".pg_service.conf", "pgpass.conf"),
    *(".dbt/profiles.yml", ".odbc.ini", ".smbcredentials", ".davfs2", ".vnc", ".rclone.conf"),
    *(".cargo/credentials*", ".gem/credentials", ".m2/settings*.xml", ".gradle/gradle.properties"),
    *(".composer/auth.json", ".nuget/nuget", ".dockercfg", ".subversion/auth"),
    *("huggingface/token", "huggingface/stored_tokens", ".huggingface", "kaggle.json", ".kaggle"),
    *(".codex/auth.json", ".claude.json*", ".credentials*", "oauth_creds.json", ".renviron"),
    *("application_default_credentials.json", "client_secret*.json", ".google_authenticator"),
    *(
        ".*-token",
        ".*_token",
        ".token",
        ".tokens",
        ".secrets",
        "token.pickle",
        ".gist",
        ".xauthority",
        ".iceauthority",
    ),
    *(".erlang.cookie", ".android/adbkey", ".jupyter/jupyter_*_config.json", "*.keytab"),
    *("etc/shadow*", "etc/gshadow*", "etc/ssl/private", "networkmanager/system-connections"),
)
_KEYRINGS = (
    *(".password-store", ".pki", ".gnome2/keyrings", "library/keychains", "*.keychain"),
    *("*.keychain-db", "*.keyring", "*.kwl", "*.kdb", "*.opvault", "*.1pux", "*.psafe3"),
    *("*.agilekeychain", "ntuser.dat*", "library/accounts/*.sqlite*"),
    "library/group containers/*1password",
)
_BROWSERS = (
    *(".mozilla", ".librewolf", ".waterfox", ".zen", ".floorp", ".w3m", "snap/chromium"),
    *("library/safari", "library/cookies", "library/httpstorages", "*.binarycookies"),
    *("library/containers/com.apple.safari*", "cookies.sqlite*", "key3.db", "key4.db"),
    *("signons.sqlite", "logins-backup.json", "login data-journal", "cookies-journal"),
)
_MESSAGES = (
    *(".thunderbird", ".icedove", ".claws-mail", ".mutt", ".muttrc", ".msmtprc", ".mbsyncrc"),
    *(".fetchmailrc", ".offlineimaprc", ".purple", ".irssi", ".weechat", "library/mail/v*"),
    *("library/messages/chat.db*", "library/messages/attachments", "library/mail/maildata"),
    *("library/thunderbird", "library/containers/com.apple.mail", "*.ost"),
    *("library/group containers/*telegram*", "library/group containers/*whatsapp*"),
    "library/group containers/*.office",
)
_WALLETS = (
    *(".bitcoin", ".litecoin", ".dogecoin", ".electrum", ".ethereum", ".bitmonero", ".lnd"),
    *(".sparrow", ".walletwasabi", ".foundry/keystores", "wallet.dat", "monero/wallets"),
)
_SETTINGS_FOLDERS = (
    *(".config", ".cache", ".local/share", ".local/state", ".var/app/*/config", ".var/app/*/data"),
    *("library/application support", "library/caches", "library/preferences"),
    *("appdata/roaming", "appdata/local"),
)
_PROGRAMS = (
    # Shells and editors
    *("atuin", "mcfly", "nushell/history*", "*history", "nvim/shada"),
    *("microsoft/windows/powershell", "powershell/psreadline", "pgcli", "*/user/globalstorage"),
    # Tools with tokens
    *("gh", "github cli", "hub", "glab-cli", "github-copilot", "git/credentials", "gcloud"),
    *("doctl", "hcloud", "linode-cli", "scw", "openstack", "heroku", "netlify", "com.vercel.cli"),
    *("configstore", ".wrangler", "stripe", "ngrok", "rclone", "sops", "age", "argocd", "pip"),
    *("containers/auth.json", "helm/repositories.yaml", "helm/registry", "pypoetry/auth.toml"),
    *("composer/auth.json", "nuget", "uv/credentials", "io.datasette.llm/keys.json", "solana"),
    *("opencode/auth.json", "filezilla", "remmina", "dbeaverdata", "postman", "insomnia"),
    *("syncthing", "jupyter/runtime", "winscp.ini"),
    # Keyrings and password managers
    *("keyrings", "kwalletd", "python_keyring", "op", "1password", "bitwarden*", "keepassxc"),
    *("gopass", "gnupg", "microsoft/credentials", "microsoft/protect", "microsoft/vault"),
    *("microsoft/crypto", "microsoft/tokenbroker", "microsoft/identitycache"),
    # Browsers
    *("google-chrome*", "google/chrome*", "chromium", "bravesoftware", "microsoft-edge*"),
    *("microsoft edge*", "microsoft/edge*", "vivaldi", "opera", "opera software", "arc"),
    *("com.operasoftware.*", "mozilla", "firefox", "librewolf", "epiphany", "qutebrowser"),
    *("microsoft/windows/inetcookies", "microsoft/windows/webcache"),
    # Mail and chat
    *("thunderbird", "evolution", "geary", "akonadi", "mailspring", "mutt", "neomutt", "aerc"),
    *("msmtp", "microsoft/outlook", "microsoft/olk", "microsoft/teams", "slack", "discord*"),
    *("signal", "telegramdesktop", "telegram desktop", "element", "whatsapp", "skype*", "zoom*"),
    "packages",  # the programs of the Microsoft Store
    # Wallets
    *("bitcoin", "electrum", "ethereum", "exodus", "ledger live"),
)
_STORES = (*_HISTORIES, *_TOKENS, *_KEYRINGS, *_BROWSERS, *_MESSAGES, *_WALLETS)
_FILES_OF_BROWSERS = {"cookies", "login data", "login data for account"}
"""A folder of such a name is more likely one of recipes, or of statistics."""
_SECRET_NAME = re.compile(
    r"(?:token|credential|cred|secret|auth|api[_-]?key|cookie|session|password)s?"
    r"(?:\.(?:json|ya?ml|toml|ini|conf|txt|xml|db|sqlite3?))?\Z|history(?:\.(?:jsonl|db|sqlite3?))?\Z"
)
"""What any other program calls such a file, in a hidden folder or among the settings."""
_PROFILES = {
    "Local State": ("Default", "Local Storage", "Cookies", "Network"),
    "Preferences": ("Login Data", "Web Data", "Secure Preferences", "History"),
    "prefs.js": ("cookies.sqlite", "key4.db", "logins.json", "places.sqlite"),
    "key4.db": ("cookies.sqlite", "places.sqlite", "cert9.db"),
}
"""What Chromium and Firefox keep side by side, as does every program that is built on them."""


def is_store(path: str, is_folder: bool) -> bool:
    """Whether this very entry is one. `path` is absolute, with / between its folders."""
    path = path.rstrip(". ").partition("::")[0].casefold()  # as Windows reads it
    path = path.removesuffix("~").removesuffix(".bak").removesuffix(".old")  # and so its backup
    name = path.rpartition("/")[2]
    if not is_folder and name in _FILES_OF_BROWSERS:
        return True
    if not is_folder and _SECRET_NAME.search(name) and _program_folder_pattern().search(path):
        return True
    return path == "/proc" or bool(_name_pattern().fullmatch(name) and _path_pattern().search(path))


def is_profile(holds: Callable[[str], bool]) -> bool:
    """Whether a folder is the profile of a browser, or of a mail or chat program."""
    return any(holds(name) and any(map(holds, others)) for name, others in _PROFILES.items())


@cache
def _name_pattern() -> re.Pattern[str]:
    """Most names end no store's path, and this finds that out quickly."""
    return re.compile(_join_patterns(path.rpartition("/")[2] for path in (*_STORES, *_PROGRAMS)))


@cache
def _path_pattern() -> re.Pattern[str]:
    return re.compile(
        rf"/(?:{_join_patterns(_STORES)}|{_join_patterns(_SETTINGS_FOLDERS)}/{_join_patterns(_PROGRAMS)})\Z"
    )


@cache
def _program_folder_pattern() -> re.Pattern[str]:
    return re.compile(rf"/(?:\.[^/]+|{_join_patterns(_SETTINGS_FOLDERS)}(?:/[^/]+){{0,2}})/[^/]+\Z")


def _join_patterns(patterns: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, dict.fromkeys(patterns)))})".replace(r"\*", "[^/]*")
