"""Templates, special tokens, pooling and length limits."""

import numpy as np
import pytest

import proxygap
from proxygap import InputError
from proxygap.data.chat import Sample, assistant, user
from proxygap.data.conversations import parse_chat
from proxygap.data.reader import read_items
from proxygap.rewards.engine import attention
from tests import models
from tests.models import BOS, EOS, PAIRS, TEMPLATE

HELLO = Sample(user("Hi"), assistant("Hello"))


@pytest.mark.parametrize("shared", [True, False])
def test_a_model_with_no_pad_token_is_batched_and_left_unchanged(tmp_path, monkeypatch, shared):
    monkeypatch.setattr(attention, "ARCHITECTURES", {"gpt2"} if shared else set())
    folder = models.save(tmp_path / "model", "gpt2", models.tokenizer(pad_token=None), pad_token_id=None)
    files = {file: file.read_bytes() for file in folder.iterdir()}
    reward = proxygap.load(folder)
    np.testing.assert_allclose(reward.score(PAIRS), models.own_scores(folder, PAIRS), atol=1e-5)
    engine = reward.backbone.engine()
    assert (engine.model.config.pad_token_id, len(engine.renderer.tokenizer)) == (None, 260)
    assert files == {file: file.read_bytes() for file in folder.iterdir()}


def test_when_pad_is_eos_both_rules_are_offered_and_their_gap_reported(tmp_path):
    folder = models.save(tmp_path / "same", words=models.tokenizer(pad_token="</s>"), pad_token_id=EOS)
    own, last = proxygap.load(folder), proxygap.load(folder, pool="last")
    np.testing.assert_allclose(own.score(PAIRS), models.own_scores(folder, PAIRS), atol=1e-4)
    assert (own.preview(HELLO)["pooled"]["token"], last.preview(HELLO)["pooled"]["token"]) == ("o", "</s>")
    assert np.ptp(own.score([("2 + 2?", "4"), ("2 + 2?", "5")])) > 1e-3
    assert "two rules differ by" in own.notes()[0]
    assert not proxygap.load(models.save(tmp_path / "apart")).notes()

    last.export(tmp_path / "exported")
    np.testing.assert_allclose(models.own_scores(tmp_path / "exported", PAIRS), last.score(PAIRS), atol=1e-4)


@pytest.mark.parametrize("in_template", [True, False])
@pytest.mark.parametrize("in_tokenizer", [True, False])
def test_bos_is_never_doubled_and_can_be_overridden(tmp_path, in_template, in_tokenizer):
    words = models.tokenizer("<s>" * in_template + TEMPLATE, adds_bos=in_tokenizer)
    folder = models.save(tmp_path / "model", words=words)
    for bos, count in [("template", int(in_template)), ("add", 1), ("none", 0)]:
        reward = proxygap.load(folder, bos=bos)
        assert reward.preview(HELLO)["ids"].count(BOS) == count
        assert reward.provenance()["bos"] == bos
        assert bool(reward.notes()) == (bos == "template" and in_tokenizer and not in_template)
        reward.export(tmp_path / bos)
        np.testing.assert_allclose(models.own_scores(tmp_path / bos, PAIRS), reward.score(PAIRS), atol=1e-4)


def test_a_template_is_shown_recorded_and_never_guessed(tmp_path):
    folder = models.save(tmp_path / "model", words=models.tokenizer(None))
    with pytest.raises(InputError, match="no chat template"):
        proxygap.load(folder)
    (tmp_path / "chat.jinja").write_text(TEMPLATE)
    given, plain = proxygap.load(folder, template=tmp_path / "chat.jinja"), proxygap.load(folder, template="plain")
    shown = given.preview(HELLO)
    assert shown["text"] == "u:Hi</s>a:Hello</s>"
    assert (len(shown["ids"]), shown["pooled"]["index"], shown["pooled"]["id"]) == (13, 12, EOS)
    assert plain.preview(HELLO)["text"] == "Hi\n\nHello"
    assert given.provenance()["template_sha256"] != plain.provenance()["template_sha256"]
    assert abs(given.score([HELLO]) - plain.score([HELLO])) > 1e-3


def test_text_that_the_template_drops_is_reported(tmp_path):
    forgetful = (
        "{% for m in messages %}{{ m.content if loop.last else m.content.split('</think>')[-1] }}</s>{% endfor %}"
    )
    history = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": "<think>MARKER</think>Hello"},
        {"role": "user", "content": "Weather?"},
    ]
    call = {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": "forecast", "arguments": {}}}]}
    reward = proxygap.load(models.save(tmp_path / "model", words=models.tokenizer(forgetful)))
    assert reward.preview(Sample(parse_chat(history, "user"), parse_chat(call, "assistant")))["lost"] == [
        "MARKER",
        "forecast",
    ]
    for _ in ("first", "from the cache"):
        with pytest.warns(UserWarning, match="part of the text of 1 input"):
            reward.score([(history, "Sunny."), ("Hi", "<think>kept</think>Hello")])


def test_a_template_that_rejects_a_row_names_it(tmp_path):
    strict = "{% if messages[0].role == 'system' %}{{ raise_exception('No system turn') }}{% endif %}" + TEMPLATE
    reward = proxygap.load(models.save(tmp_path / "model", words=models.tokenizer(strict)))
    with pytest.raises(InputError, match=r"rejects pairs\[1\]: No system turn"):
        reward.score([("Hi", "Hello"), ([{"role": "system", "content": "Be brief."}], "Hello")])


def test_sharegpt_gives_the_same_ids_as_role_and_content(tmp_path):
    reward = proxygap.load(models.save(tmp_path / "model"))
    [item] = read_items([{"conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}]}])
    assert reward.preview(item.sample(item.replies[0].chat))["ids"] == reward.preview(HELLO)["ids"]


@pytest.mark.parametrize(("architecture", "limit"), [("gpt2", 64), ("bert", 64), ("roberta", 63)])
def test_overlong_input_is_refused_or_skipped_and_never_cut(tmp_path, architecture, limit):
    size = {"n_positions": 64} if architecture == "gpt2" else {"max_position_embeddings": 64}
    folder = models.save(tmp_path / "model", architecture, **size)
    spare = limit - len(proxygap.load(folder).preview(HELLO)["ids"])
    pairs = [("Hi", "Hello" + "!" * spare), ("Hi", "Hello" + "!" * (spare + 1))]
    for _ in ("first", "from the cache"):
        scores = proxygap.load(folder).score(pairs, overlong="skip")
        assert np.isnan(scores).tolist() == [False, True]
        with pytest.raises(InputError, match=rf"pairs\[1\] has {limit + 1} tokens.*at most {limit}"):
            proxygap.load(folder).score(pairs)
    with pytest.raises(InputError, match="more than the model's"):
        proxygap.load(folder, max_length=65)


def test_a_template_for_tools_is_used_fingerprinted_and_exported(tmp_path):
    with_tools = Sample(HELLO.prompt, HELLO.reply, tools='[{"function": {"name": "look"}}]')
    plain = proxygap.load(models.save(tmp_path / "model"))
    assert plain.preview(with_tools)["lost"] == ["look"]
    before = plain.provenance()["fingerprint"]
    models.tokenizer({"default": TEMPLATE, "tool_use": "{{ tools[0].function.name }}" + TEMPLATE}).save_pretrained(
        tmp_path / "model"
    )
    reward = proxygap.load(tmp_path / "model")
    assert reward.provenance()["fingerprint"] != before
    reward.export(tmp_path / "out")
    for one in (reward, proxygap.load(tmp_path / "out")):
        assert [one.preview(sample)["text"][:6] for sample in (HELLO, with_tools)] == ["u:Hi</", "looku:"]


def test_a_token_that_the_model_lacks_is_named(tmp_path):
    words = models.tokenizer()
    words.add_tokens(["<new>"])
    with pytest.raises(InputError, match=r"pairs\[1\] has the token '<new>'"):
        proxygap.load(models.save(tmp_path / "model", words=words)).score([("a", "b"), ("a", "<new>")])
