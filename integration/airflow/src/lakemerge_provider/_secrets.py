"""Finds what must stay out of the log and XCom: secrets in the environment, and in the words of a call."""

import re
from collections.abc import Mapping

from lakemerge_provider._credentials import SOURCE_PREFIX

SECRET_NAME = re.compile(
    rf"({SOURCE_PREFIX})?(AWS|AZURE|GOOGLE|DATABRICKS|UNITY|UC)_\w*(SECRET|_KEY|_BASE64|TOKEN|_PASSWORD|CONNECTION_STRING)"
)
SECRET_PART = re.compile(r"\b(?:AccountKey|sig)=([^;&]+)", re.IGNORECASE)
# In a key of Google's. The log is masked line by line, so each line of a private key counts.
SECRET_IN_JSON = re.compile(r'(?:"(?:client_secret|refresh_token)": *"|\\n)([\w+/=.~-]{16,})(?="|\\n)')
PROXY_PASSWORD = re.compile(r"(?:\w+://)?[^:/]*:(.+)@[^@]*")
# A test holds these to the patterns of lakemerge's storage.Redact. Go's \s is ASCII.
URI_PASSWORD = re.compile(r"(://?)[^\s/:@]*:\S*@", re.ASCII)
URI_SIGNATURE = re.compile(
    r"(?i)([?&;](?:sig|(?:sharedaccess)?signature|accountkey|access_token|"
    r"x-(?:amz|goog)-(?:signature|security-token|credential))=)[^\s&;]+",
    re.ASCII,
)
# An expression may hold a salt or the person to erase, and a job file's parameter may be a part of one.
PRIVATE_VALUE = re.compile(r"^(--where=|--(?:derive|set)=(?:\w+=)?).*", re.DOTALL)


def secrets(env: Mapping[str, str]) -> list[str]:
    """The secret values, and the keys and signatures inside them, longest first."""
    whole = {value for name, value in env.items() if value and SECRET_NAME.fullmatch(name)}
    parts = {part for value in whole for part in SECRET_PART.findall(value) + SECRET_IN_JSON.findall(value)}
    proxies = (PROXY_PASSWORD.fullmatch(value) for name, value in env.items() if name.endswith("_PROXY_URL"))
    passwords = {proxy[1] for proxy in proxies if proxy}
    return sorted(whole | parts | passwords, key=len, reverse=True)


def redact_word(word: str) -> str:
    """Makes a word of a call fit for the log. lakemerge refuses a URI that holds a secret, but only after that."""
    word = PRIVATE_VALUE.sub(r"\1***", word)
    return URI_SIGNATURE.sub(r"\1***", URI_PASSWORD.sub(r"\1***@", word))
