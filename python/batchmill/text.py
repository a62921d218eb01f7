"""`tokenize`: from a column of text, or of chats, to token ids."""

import contextlib
import copy
import functools
import itertools
import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from batchmill.base.caching import Caching
from batchmill.base.messages import nearest_names
from batchmill.columns import Batch, Bytes, Ragged, lists_of
from batchmill.errors import SchemaError

_IGNORED = -100
_SURROGATE = re.compile("[\ud800-\udfff]")
_Chat = list[dict[str, Any]]


def tokenize(
    tokenizer: Any,
    column: str,
    *,
    into: str = "tokens",
    eos: int | str | None = None,
    special_tokens: bool = True,
) -> "_Tokenize":
    """A function for `map` that replaces `column` with `Ragged` int32 ids, named `into`.

    `tokenizer` is of `tokenizers` or `transformers`, or the path of a `tokenizer.json`. It never
    truncates or pads here. `eos` ends each row. A column of messages with a `role` and a `content`
    goes through the chat template, and also gives `labels`, which are -100 outside the assistant's
    turns.

    >>> bm.Loader(web, 1024).map(bm.tokenize("gpt2/tokenizer.json", "text", eos=50256))
    """
    return _Tokenize(tokenizer, column, into, eos, bool(special_tokens))


class _Tokenize(Caching):
    """It holds the tokenizer as text, by which `cache` and `save` know it."""

    def __init__(
        self, tokenizer: Any, column: str, into: str, eos: int | str | None, special_tokens: bool
    ) -> None:
        self._column, self._into, self._special_tokens = column, into, special_tokens
        if isinstance(tokenizer, str | os.PathLike):
            with open(tokenizer, encoding="utf-8") as file:
                self._definition = file.read()
        elif hasattr(backend := getattr(tokenizer, "backend_tokenizer", tokenizer), "to_str"):
            self._definition = backend.to_str()
        else:
            raise TypeError(
                "tokenizer must be a tokenizers.Tokenizer, a fast one of transformers, or the path "
                f"of a tokenizer.json, not {type(tokenizer).__name__}"
            )
        self._splits_special = getattr(tokenizer, "split_special_tokens", None) or getattr(
            tokenizer, "encode_special_tokens", False
        )
        has_template = getattr(tokenizer, "chat_template", None)
        self._template = tokenizer.get_chat_template() if has_template else None
        self._token_names = dict(getattr(tokenizer, "special_tokens_map", {}))
        self._definition = self._tokenizer.to_str()  # Without its truncation and padding.
        self._eos = self._tokenizer.token_to_id(eos) if isinstance(eos, str) else eos
        if eos is not None and (
            self._eos is None
            or not 0 <= self._eos < 2**31
            or self._tokenizer.id_to_token(self._eos) is None
        ):
            raise ValueError(f"eos={eos!r} is no token of this tokenizer")

    @functools.cached_property
    def _tokenizer(self) -> Any:
        try:
            from tokenizers import Tokenizer
        except ImportError:
            raise ImportError('tokenize needs tokenizers: pip install "batchmill[text]"') from None
        own = Tokenizer.from_str(self._definition)
        own.no_truncation()
        own.no_padding()
        own.encode_special_tokens = bool(self._splits_special)
        return own

    def __call__(self, batch: Any) -> Any:
        if isinstance(batch, tuple):  # Of a pool.
            return batch[0], self(batch[1])
        name = self._column
        own = {n: batch[n] for n in batch if n == name or n.startswith(f"{name}/")}
        if not own:
            raise SchemaError(f"there is no column {name!r}{nearest_names(name, batch)}")
        rows: list[Any] = _texts(own[name], name) if name in own else _chats(own, name)
        is_chat = name not in own or any(isinstance(row, list) for row in rows[:1])
        made = self._of_chats(rows) if is_chat else {self._into: self._of_texts(rows)}
        rest = {n: column for n, column in batch.items() if n not in own}
        for twice in made.keys() & rest.keys():
            raise SchemaError(f"there is already a column {twice!r}. Rename it, or pass into=")
        flag = own.get(f"{name}/valid")
        return rest | made | ({} if flag is None else {f"{self._into}/valid": flag})

    def _of_texts(self, texts: list[str]) -> Ragged:
        encode = functools.partial(
            self._tokenizer.encode_batch_fast, add_special_tokens=self._special_tokens
        )
        rows = [encoding.ids for encoding in encode(texts)]
        if self._eos is not None and encode(["a"])[0].ids[-1:] != [self._eos]:
            for ids in rows:
                ids.append(self._eos)
        return _ragged(rows)

    def _of_chats(self, chats: list[_Chat]) -> dict[str, Ragged]:
        texts = [self._render(chat) for chat in chats]
        tokens, labels = [], []
        encodings = self._tokenizer.encode_batch(texts, add_special_tokens=False)
        for chat, text, encoding in zip(chats, texts, encodings, strict=True):
            is_answer = self._are_answers(chat, text, np.array(encoding.offsets).reshape(-1, 2))
            more = [self._eos] * (self._eos is not None and encoding.ids[-1:] != [self._eos])
            tokens.append(encoding.ids + more)
            labels.append(
                np.where(is_answer, encoding.ids, _IGNORED).tolist() + [_IGNORED] * len(more)
            )
        return {self._into: _ragged(tokens), "labels": _ragged(labels)}

    @functools.cached_property
    def _chatter(self) -> Any:
        if not self._template:
            raise SchemaError(
                f"{self._column!r} holds chats, which need a tokenizer of transformers that has a "
                "chat_template"
            )
        import transformers

        wrap: Any = transformers.PreTrainedTokenizerFast
        return wrap(
            tokenizer_object=self._tokenizer, chat_template=self._template, **self._token_names
        )

    def _render(self, chat: _Chat, prompts: bool = False) -> str:
        apply = self._chatter.apply_chat_template
        return apply(chat, add_generation_prompt=prompts, tokenize=False) if chat else ""

    def _are_answers(self, chat: _Chat, text: str, places: np.ndarray) -> Any:
        """For each token, whether it is the assistant's: after its prompt, up to its turn's end."""
        if chat and re.search(r"\{%-?\s*generation\s*-?%\}", self._template or ""):
            options = {"return_dict": True, "return_assistant_tokens_mask": True}
            return self._chatter.apply_chat_template(chat, **options)["assistant_masks"]
        flags = np.zeros(len(places), bool)
        for number in (n for n, message in enumerate(chat) if message["role"] == "assistant"):
            prompt, turn = self._render(chat[:number], True), self._render(chat[: number + 1])
            start, end = len(prompt), len(turn)
            if not (prompt and turn.startswith(prompt) and text.startswith(turn)):
                start, end = self._answer_by_difference(chat, number, text)
            flags |= (places[:, 1] > start) & (places[:, 0] < end)
        return flags

    def _answer_by_difference(self, chat: _Chat, number: int, text: str) -> tuple[int, int]:
        """For templates that write the last turn in a way of its own."""
        other = copy.copy(chat)
        other[number] = chat[number] | {"content": "\0"}
        before, _, after = self._render(other).partition("\0")
        start = len(os.path.commonprefix([before, text]))  # noqa: RUF071
        end = len(text) - len(os.path.commonprefix([after[::-1], text[start:][::-1]]))  # noqa: RUF071
        marks = [token.content for token in self._tokenizer.get_added_tokens_decoder().values()]
        closing = re.compile(rf"\s*({'|'.join(map(re.escape, marks))})").match(text, end)
        return start, closing.end() if closing else end


def _ragged(rows: Sequence[Sequence[int]]) -> Ragged:
    count, ids = sum(map(len, rows)), itertools.chain.from_iterable
    return Ragged(*lists_of(rows, lambda lists: np.fromiter(ids(lists), np.int32, count)))


def _texts(column: Any, name: str) -> list[Any]:
    try:
        if isinstance(column, Bytes):
            with contextlib.suppress(UnicodeDecodeError):
                return column.decode()
        rows = [r.decode(errors="surrogatepass") if isinstance(r, bytes) else r for r in column]
    except UnicodeDecodeError as error:
        raise SchemaError(f"{name!r} is not UTF-8, in {error.object[:60]!r}: {error}") from None
    if not all(
        isinstance(row, str) or (isinstance(row, list) and all(isinstance(m, dict) for m in row))
        for row in rows
    ):
        raise SchemaError(f"{name!r} holds neither a text nor a chat in each row")
    return [_SURROGATE.sub("\ufffd", row) if isinstance(row, str) else row for row in rows]


def _chats(columns: Batch, name: str) -> list[_Chat]:
    """From a column for each field of the messages."""
    fields = {n.removeprefix(f"{name}/"): c for n, c in columns.items() if not n.endswith("/valid")}
    is_plain = all(isinstance(getattr(c, "values", None), Bytes) for c in fields.values())
    if not is_plain or not fields.keys() >= {"role", "content"}:
        raise SchemaError(
            f"the messages of {name!r} have {list(fields)}, but need a 'role' and a 'content', and "
            "nothing but text. Choose or rename those with select()"
        )
    ends = fields["role"].offsets.tolist()
    messages: _Chat = [{} for _ in range(ends[-1])]
    for key, column in fields.items():
        flags = columns.get(f"{name}/{key}/item/valid")
        there = itertools.repeat(True) if flags is None else flags.values.tolist()
        for message, text, has in zip(messages, _texts(column.values, name), there, strict=False):
            message |= {key: text} if has or key in ("role", "content") else {}
    return [messages[start:end] for start, end in itertools.pairwise(ends)]
