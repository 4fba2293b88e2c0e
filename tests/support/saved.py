"""The forms in which people really save a text file."""

SAVED_AS = {
    "plain": str.encode,
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "blank lines around": lambda text: f"\n\n{text}\n\n\n".encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
}
