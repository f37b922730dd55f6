"""Files that are credentials as a whole, by their names."""

import re

_CREDENTIAL_FILE = re.compile(
    r"(?:^|/)(?:"
    r"\.env(?!\.(?:example|sample|template)$)(?:\.[^/]*)?|\.envrc|[\w-]+\.env"
    r"|[._]netrc|\.pgpass|\.pypirc|\.npmrc|\.git-credentials|\.s3cfg|rclone\.conf|kaggle\.json"
    r"|id_(?:rsa|dsa|ecdsa|ed25519)(?:_\w+)?|[^/]*\.(?:pem|key|p12|pfx|ppk|keytab)"
    r"|\.?(?:[\w-]*[_-])?(?:secrets?|credentials?)(?:\.(?:txt|json|ya?ml|toml|ini|cfg|env))?"
    r"|\.?(?:[\w-]*[_-])?(?:token|password|api_?key)(?:\.txt)?|\.?wandb_key(?:\.txt)?"
    r"|token\.json|\.docker/config\.json|(?:\.(?:ssh|aws|gnupg)|\.?secrets)/.*"
    r")$",
    re.IGNORECASE,
)


def is_credential_file(path: str) -> bool:
    return bool(_CREDENTIAL_FILE.search(path))
