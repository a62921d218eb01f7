"""`tokenize` gives the library's own ids."""

import pickle
import runpy

import numpy as np
import pytest

import batchmill as bm
from support.numbered import run_script
from support.texts import trained_tokenizer, write_lines

TEXTS = ["the user asks", "", "é😀 <|end|>\n and " * 50]
CHAT = [
    {"role": "system", "content": "answer"},
    {"role": "user", "content": "the user asks"},
    {"role": "assistant", "content": "the assistant é"},
    {"role": "user", "content": "and"},
    {"role": "assistant", "content": "answers"},
]
TURNS = "{{ bos_token }}{% for m in messages %}[{{ m.role }}]\nTURN\n{% endfor %}"
PROMPT = "{% if add_generation_prompt %}[assistant]\n{% endif %}"
SAID = "{{ m.content }}<|end|>"


@pytest.fixture(scope="module")
def tokenizer():
    return trained_tokenizer()


def wrapped(tokenizer, template=None):
    from transformers import PreTrainedTokenizerFast

    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token="<s>", chat_template=template
    )


def test_ids_are_the_tokenizers_own_and_never_cut_or_padded(tmp_path):
    tokenizer = trained_tokenizer()
    expected = [[*tokenizer.encode(text).ids, 1] for text in TEXTS]
    tokenizer.enable_truncation(3)
    tokenizer.enable_padding(length=9)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    batch = bm.open(write_lines(tmp_path / "a.jsonl", [{"text": t, "n": 1} for t in TEXTS]))[:]
    for given in (tokenizer, wrapped(tokenizer), tmp_path / "tokenizer.json"):
        made = pickle.loads(pickle.dumps(bm.tokenize(given, "text", eos=1)))(batch)
        assert (list(made), made["tokens"].values.dtype) == (["n", "tokens"], np.int32)
        assert made["tokens"].tolist() == expected
    assert len(tokenizer.encode(TEXTS[2]).ids) == 9
    bare = bm.tokenize(tokenizer, "text", into="ids", special_tokens=False)(batch)
    assert bare["ids"].tolist() == [ids[1:-1] for ids in expected]


def test_a_lone_surrogate_is_one_replacement_character(tokenizer):
    for text in ("a\ud800b", "a\ud800b".encode(errors="surrogatepass")):
        made = bm.tokenize(tokenizer, "text")({"text": [text]})
        assert made["tokens"].tolist() == [tokenizer.encode("a\ufffdb").ids]


def test_what_cannot_be_tokenised_is_named(tokenizer):
    for batch, cause in [
        ({"txet": ["a"]}, "no column 'text'"),
        ({"text": [b"\xff"]}, "not UTF-8"),
        ({"text": np.arange(2)}, "neither a text nor a chat"),
        ({"text": [CHAT]}, "chat_template"),
        ({"text": ["a"], "tokens": [1]}, "already a column 'tokens'"),
    ]:
        with pytest.raises(bm.SchemaError, match=cause):
            bm.tokenize(tokenizer, "text")(batch)
    with pytest.raises(ValueError, match="eos=50256"):
        bm.tokenize(tokenizer, "text", eos=50256)


@pytest.mark.parametrize(
    ("turn", "answers"),
    [
        (SAID, "the assistant é<|end|>\nanswers<|end|>\n"),
        (
            "{% if m.role == 'assistant' %}{% generation %}SAID{% endgeneration %}"
            "{% else %}SAID{% endif %}",
            "the assistant é<|end|>answers<|end|>",
        ),
        (
            "{% if loop.last and m.role == 'assistant' %}so {% endif %}SAID",
            "the assistant é<|end|>so answers<|end|>\n",
        ),
    ],
)
def test_a_chat_has_one_bos_and_labels_only_for_the_assistant(tokenizer, turn, answers, tmp_path):
    chatty = wrapped(tokenizer, TURNS.replace("TURN", turn.replace("SAID", SAID)) + PROMPT)
    source = bm.open(
        write_lines(tmp_path / "a.jsonl", [{"messages": CHAT}, {"messages": CHAT[:2]}])
    )
    made = bm.tokenize(chatty, "messages")(source[:])
    assert list(made) == ["tokens", "labels"]
    for row, chat in enumerate((CHAT, CHAT[:2])):
        assert made["tokens"][row].tolist() == chatty.apply_chat_template(chat, return_dict=False)
    tokens, labels = made["tokens"][0], made["labels"][0]
    assert (tokens == 0).sum() == 1 and set(made["labels"][1]) == {-100}
    spelled = chatty.convert_ids_to_tokens(labels[labels != -100].tolist())
    assert "".join(spelled) == answers.replace(" ", "Ġ").replace("\n", "Ċ").replace("é", "Ã©")


def test_the_chat_recipe_has_the_loss_of_unpacked_chats(tokenizer, tmp_path, request):
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    from batchmill.torch import Loader

    recipe = runpy.run_path(request.config.rootpath / "examples" / "chat.py")
    chatty = wrapped(tokenizer, TURNS.replace("TURN", SAID) + PROMPT)
    path = write_lines(tmp_path / "a.jsonl", [{"messages": m} for m in (CHAT, CHAT[:3], CHAT[1:])])
    packed = recipe["packed_chats"](chatty, path, tmp_path / "tokens", 400)
    (batch,) = Loader(packed, 2)
    assert batch["segments"].max() == 3

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    config = LlamaConfig(
        vocab_size=len(chatty), num_attention_heads=2, initializer_range=1.0, **sizes
    )
    model, total, count = LlamaForCausalLM(config), 0, 0
    for row in bm.Arrow(tmp_path / "tokens"):
        tokens, labels = (torch.tensor(row[name])[None].long() for name in ("tokens", "labels"))
        count += (answers := (labels[:, 1:] != -100).sum())
        total += answers * model(input_ids=tokens, labels=labels).loss
    torch.testing.assert_close(recipe["loss_of"](model, batch), total / count)


def test_the_text_example_learns(tmp_path, request):
    script = "import runpy, sys; runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    printed = run_script(script, request.config.rootpath / "examples" / "text.py", tmp_path)
    first, _, last = (float(line.split()[-1]) for line in printed.splitlines())
    assert last < 0.7 * first
