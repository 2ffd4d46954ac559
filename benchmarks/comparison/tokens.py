"""Turns text into the token ids that //examples:generate takes, and ids back into text."""

import argparse
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer


def load_tokenizer(model: str) -> Tokenizer:
    """From a folder, or by a model's name on Hugging Face."""
    name = "tokenizer.json"
    path = Path(model) / name if Path(model).is_dir() else hf_hub_download(model, name)
    return Tokenizer.from_file(str(path))


def _words(characters: Iterable[str]) -> Iterator[str]:
    word = ""
    for character in characters:
        if not re.match(r"[\s,\[\]\ufeff]", character):
            word += character
        elif word:
            yield word
            word = ""
    if word:
        yield word


def _decode(tokenizer: Tokenizer, characters: Iterable[str]) -> None:
    """Prints text as its ids arrive."""
    ids: list[int] = []
    text, shown = "", 0
    for word in _words(characters):
        if not word.isdecimal() or int(word) >= tokenizer.get_vocab_size():
            sys.exit(f"benchmarks/tokens: '{word}' is not one of this model's token ids")
        ids.append(int(word))
        text = tokenizer.decode(ids, skip_special_tokens=False)
        # A character may take several tokens, and is a replacement character until the last.
        whole = len(text.rstrip("\ufffd"))
        print(text[shown:whole], end="", flush=True)
        shown = max(shown, whole)
    print(text[shown:])


def main() -> None:
    parser = argparse.ArgumentParser("benchmarks/tokens", description=__doc__)
    parser.add_argument("action", choices=("encode", "decode"))
    parser.add_argument("model", help="a folder with tokenizer.json, or a name on Hugging Face")
    parser.add_argument("input", nargs="*", help="the text or the ids; default: standard input")
    options = parser.parse_args()
    try:
        tokenizer = load_tokenizer(options.model)
    except Exception as error:  # tokenizers raises nothing narrower.
        sys.exit(f"benchmarks/tokens: cannot read tokenizer.json of {options.model}: {error}")
    characters = " ".join(options.input) if options.input else iter(lambda: sys.stdin.read(1), "")
    if options.action == "encode":
        print(*tokenizer.encode("".join(characters)).ids)
    else:
        _decode(tokenizer, characters)


if __name__ == "__main__":
    main()
