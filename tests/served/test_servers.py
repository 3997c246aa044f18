import json
import subprocess
import sys

import numpy as np
import pytest

import proxygap
from proxygap.errors import InputError, RunError
from tests.served import mocks
from tests.served.mocks import Raw, logit

PAIRS = [(f"Question {at}?", f"Reply {at}.") for at in range(40)]
TEMPLATE = "{{ bos_token }}{% for m in messages %}{{ m.content.split('</think>')[-1] }}</s>{% endfor %}"


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    """Both its template and its tokenizer add a start token."""
    from tests import models

    words = models.tokenizer(TEMPLATE, adds_bos=True)
    return models.save(tmp_path_factory.mktemp("rm"), words=words)


@pytest.fixture(scope="module")
def forward(checkpoint):
    import torch
    from transformers import AutoModelForSequenceClassification

    model = AutoModelForSequenceClassification.from_pretrained(checkpoint)
    return lambda ids: model(torch.tensor([ids])).logits[0].tolist()


def test_vllm_and_tei_give_raw_scores_in_order(serve):
    vllm, tei = serve(mocks.vllm()), serve(mocks.tei())
    assert proxygap.load(f"vllm:{vllm.url}/v1").score(PAIRS).tolist() == [logit(" ".join(one)) for one in PAIRS]
    assert proxygap.load(f"tei:{tei.url}").score(PAIRS).tolist() == [logit(list(one)) for one in PAIRS]
    assert not any(post.body["add_special_tokens"] for post in vllm.posts)


def test_every_server_reads_the_tokens_that_the_checkpoint_does(serve, checkpoint, forward):
    from transformers import AutoTokenizer

    words = AutoTokenizer.from_pretrained(checkpoint)
    servers = {
        "vllm": (mocks.vllm(forward), {"tokenizer": checkpoint}),
        "sglang": (mocks.sglang(checkpoint, forward), {}),
        "tei": (mocks.tei(lambda one: forward(words(*one)["input_ids"]), name=checkpoint, special=("<s>", "")), {}),
    }
    expected = proxygap.load(checkpoint).score(PAIRS[:20])
    for kind, (answer, options) in servers.items():
        reward = proxygap.load(f"{kind}:{serve(answer).url}", **options)
        assert reward.score(PAIRS[:20]) == pytest.approx(expected, abs=1e-4), kind
    call = {"role": "assistant", "content": "No.", "tool_calls": [{"function": {"name": "look_up", "arguments": {}}}]}
    for reply in ("<think>Because.</think>No.", [call]):
        with pytest.warns(UserWarning, match="leaves out part of the text"):
            reward.score([("Why?", reply)])


def test_parity_passes_the_same_model_and_names_what_is_wrong(serve, checkpoint, forward):
    def check(model):
        return proxygap.load(f"sglang:{serve(mocks.sglang(checkpoint, model, 2000)).url}", parity=checkpoint)

    found = check(forward).provenance()["parity"]
    assert (found["gap"] < 1e-4, found["flips"], found["texts"] > 50) == (True, 0, True)
    with pytest.raises(InputError, match="sigmoid"):
        check(lambda ids: [1 / (1 + np.exp(-forward(ids)[0]))])
    with pytest.raises(InputError, match="start token"):
        check(lambda ids: forward([ids[0], *ids]))


def test_long_input_is_never_cut_and_costs_no_other_its_score(serve, checkpoint):
    pairs = [*PAIRS[:3], ("Long?", "word " * 200), *PAIRS[3:8]]
    for kind, answer in {"vllm": mocks.vllm(), "tei": mocks.tei(), "sglang": mocks.sglang(checkpoint)}.items():
        reward = proxygap.load(f"{kind}:{serve(answer).url}")
        assert np.flatnonzero(np.isnan(reward.score(pairs, overlong="skip"))).tolist() == [3]
        with pytest.raises(InputError, match=r"pairs\[3\] is longer"):
            reward.score(pairs)


def test_one_input_that_breaks_the_server_costs_no_other_its_score(serve):
    tei = mocks.tei()
    server = serve(
        lambda path, body: Raw(424, {"error": "score is NaN"}) if "Reply 2." in str(body) else tei(path, body)
    )
    assert np.flatnonzero(np.isnan(proxygap.load(f"tei:{server.url}").score(PAIRS))).tolist() == [2]


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (mocks.vllm(lambda one: [1.0]), "same score, 1"),
        (mocks.vllm(switch="ignored"), "gives probabilities"),
        (mocks.vllm(lambda one: [0.1] * 8192), "hidden state"),
        (mocks.vllm(lambda one: [[0.1], [0.2]]), "each token"),
        (mocks.vllm(lambda one: [logit(one), 0]), "--label"),
        (lambda path, body: None, "HTTP 404"),
        (lambda path, body: Raw(401), "Set VLLM_API_KEY"),
    ],
)
def test_start_up_refuses(serve, answer, said):
    with pytest.raises(InputError, match=said):
        proxygap.load(f"vllm:{serve(answer).url}")


def test_start_up_accepts_raw_scores_that_happen_to_be_small(serve):
    small = mocks.vllm(lambda one: [(logit(one) + 8) / 16], switch="activation")
    assert proxygap.load(f"vllm:{serve(small).url}").notes() == []


def test_labels_are_matched_by_name(serve):
    server = serve(mocks.tei(lambda one: [0.5, logit(one)], labels=("bad", "good")))
    for label in ("good", 1):
        scores = proxygap.load(f"tei:{server.url}", label=label).score(PAIRS)
        assert scores == pytest.approx([logit(list(one)) - 0.5 for one in PAIRS])


def test_the_cache_answers_until_the_server_loads_other_weights(serve):
    weights = [1]
    server = serve(mocks.vllm(lambda one: [weights[0] * logit(one)]))

    def score():
        reward = proxygap.load(f"vllm:{server.url}")
        before = len(server.posts)
        return reward.score(PAIRS), len(server.posts) - before

    (first, calls), (second, none) = score(), score()
    weights[0] = 2
    assert (calls, none, second.tolist()) == (40, 0, first.tolist())
    assert score()[0] == pytest.approx(2 * first)


def test_nothing_served_imports_torch(serve, endpoint, checkpoint, tmp_path):
    endpoint(lambda asked: 7)
    (tmp_path / "in.jsonl").write_text(json.dumps({"prompt": "Why?", "completion": "No."}))
    name = f"judge:m + sglang:{serve(mocks.sglang(checkpoint)).url} + tei:{serve(mocks.tei()).url}"
    code = f"import proxygap, sys; proxygap.score({name!r}, 'in.jsonl', 'out.jsonl'); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


@pytest.mark.parametrize("route", ["/info", "/tokenize"])
def test_a_failing_route_does_not_turn_a_chat_into_a_pair(serve, checkpoint, route):
    tei = mocks.tei(name=checkpoint, special=("<s>", ""))
    server = serve(lambda path, body: Raw(503) if path == route else tei(path, body))
    with pytest.raises(RunError, match="503"):
        proxygap.load(f"tei:{server.url}")


@pytest.mark.parametrize(("kind", "route"), [("vllm", "/classify"), ("tei", "/predict")])
def test_the_scoring_route_alone_is_enough(serve, kind, route):
    answer = getattr(mocks, kind)()
    server = serve(lambda path, body: answer(path, body) if path == route else Raw(501))
    expected = [logit(" ".join(one) if kind == "vllm" else list(one)) for one in PAIRS]
    assert proxygap.load(f"{kind}:{server.url}").score(PAIRS).tolist() == expected


def test_tei_does_not_double_the_start_token_where_it_will_not_tokenize(serve, checkpoint):
    tei = mocks.tei()
    server = serve(lambda path, body: tei(path, body) if path != "/tokenize" else None)
    scores = proxygap.load(f"tei:{server.url}", tokenizer=checkpoint).score([("Why?", "No.")])
    assert scores == [logit(["Why?</s>No.</s>"])]
