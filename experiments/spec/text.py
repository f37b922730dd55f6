from clusters.text import CURLY_QUOTES, UNSTORABLE, decode, nearest, shown, unix_lines, unstorable

__all__ = ["CURLY_QUOTES", "UNSTORABLE", "decode", "nearest", "shown", "unix_lines", "unstorable"]
