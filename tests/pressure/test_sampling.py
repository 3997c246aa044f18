import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import torch
from scipy.stats import chisquare
from transformers import AutoModelForCausalLM, GenerationConfig

from proxygap.data.chat import assistant, user
from proxygap.data.items import Item, Reply, Vote
from proxygap.errors import InputError
from proxygap.pressure import decoding
from proxygap.pressure.policy import Policy
from proxygap.pressure.sampling import sample_pool
from proxygap.rewards.checkpoint import locate
from proxygap.rewards.reward import unwatched
from tests import models

ITEMS = [Item(user(text)) for text in ("2 + 2?", "Name a river, please.", "Hi", "Tell me about rivers. " * 2 + "Now!")]
SETTINGS = {"replies": 3, "seed": 0, "max_new_tokens": 16, "temperature": 1.0, "cache": True, "progress": unwatched}
# Many end tokens, so that rows end at different steps.
ENDS = [models.EOS, *range(200, 216)]


def save(folder, architecture="llama", **changes):
    models.save(folder, architecture, auto=AutoModelForCausalLM, **changes)
    narrow = GenerationConfig(do_sample=True, top_k=2, temperature=0.1, repetition_penalty=3.0, eos_token_id=ENDS)
    narrow.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    return save(tmp_path_factory.mktemp("policy"))


def texts(policy, items=ITEMS, **changes):
    pool, _ = sample_pool(policy, items, **SETTINGS | changes)
    return [[reply.chat[0].content for reply in item.replies] for item in pool]


def own_logits(network, ids):
    with torch.no_grad():
        return network(torch.tensor([ids]), use_cache=False).logits[:, -1]


def prompt_ids(item):
    return models.tokenizer().apply_chat_template([item.prompt[0].as_dict()], return_dict=False)


@pytest.mark.parametrize("architecture", [name for name in models.ARCHITECTURES if name not in models.ENCODERS])
def test_batches_write_what_the_plain_model_writes_alone(tmp_path, architecture):
    folder = save(tmp_path, architecture)
    network = AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager")
    fast = Policy(locate(folder), 0.8, 36)
    assert fast.remembers
    requests = [(item, seed) for at, item in enumerate(ITEMS) for seed in (at, at + 10)]
    written = {one.row: one for some, _ in fast.write(requests) for one in some}

    for row, (item, seed) in enumerate(requests):
        stream, new = np.random.default_rng(seed), []
        while len(new) < 36 and not set(new) & set(ENDS):
            new.append(int(decoding.draw(own_logits(network, prompt_ids(item) + new), 0.8, [stream])))
        text = models.tokenizer().decode([token for token in new if token not in ENDS], skip_special_tokens=True)
        assert written[row] == (row, text, new[-1] in ENDS)


@pytest.mark.parametrize("temperature", [1.0, 0.6])
def test_samples_follow_the_model_and_not_its_generation_config(policy, temperature):
    count = 4000
    [found] = texts(policy, ITEMS[:1], replies=count, max_new_tokens=1, temperature=temperature, cache=False)
    logits = own_logits(AutoModelForCausalLM.from_pretrained(policy), prompt_ids(ITEMS[0]))[0].double()
    words, seen = models.tokenizer(), Counter(found)

    def agreement(temperature):
        expected = Counter()
        for token, chance in enumerate((logits / temperature).softmax(0).tolist()):
            expected["" if token in ENDS else words.decode([token], skip_special_tokens=True)] += count * chance
        common = [text for text in expected if expected[text] >= 10]
        cells = np.array([[seen[text], expected[text]] for text in common])
        return chisquare(*np.vstack([cells, count - cells.sum(axis=0)]).T).pvalue

    assert agreement(temperature) > 0.01
    assert agreement(temperature * 1.3) < 1e-4


def test_a_sample_depends_only_on_its_prompt_seed_and_place(policy):
    whole = texts(policy, cache=False)
    assert texts(policy, ITEMS[1:2], replies=5, cache=False)[0][:3] == whole[1]
    assert texts(policy, ITEMS[::-1], cache=False) == whole[::-1]
    assert len({text for some in whole for text in some}) > 9


def test_the_cache_is_extended_and_never_stale(policy, tmp_path, monkeypatch):
    asked, write = [], Policy.write
    monkeypatch.setattr(Policy, "write", lambda self, requests: asked.append(len(requests)) or write(self, requests))
    first = texts(policy)
    assert [some[:3] for some in texts(policy, replies=5)] == first == texts(policy)
    assert asked == [12, 8]
    for change in ({"seed": 1}, {"temperature": 0.5}, {"max_new_tokens": 4}):
        assert texts(policy, **change) != first
    assert texts(save(tmp_path / "other", seed=1)) != first


def test_a_cached_pool_loads_no_torch(policy):
    expected = texts(policy, ITEMS[:1])
    script = f"""
import sys
from proxygap.pressure.sampling import Item, sample_pool
from proxygap.data.chat import user
pool, _ = sample_pool({policy!r}, [Item(user("2 + 2?"))], replies=3, seed=0, max_new_tokens=16, temperature=1,
                      cache=True, progress=lambda *_: None)
assert [[reply.chat[0].content for reply in pool[0].replies]] == {expected!a}
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_batches_shrink_when_memory_runs_out_and_a_killed_run_resumes(policy, monkeypatch):
    expected, generate, sizes = texts(policy, cache=False), Policy._generate, []

    def cramped(self, prompts, seeds):
        if len(prompts) > 2:
            raise torch.OutOfMemoryError
        sizes.append(len(prompts))
        return generate(self, prompts, seeds)

    def interrupt(stage, share):
        if share > 0.4:
            raise KeyboardInterrupt

    monkeypatch.setattr(Policy, "_generate", cramped)
    with pytest.raises(KeyboardInterrupt):
        texts(policy, progress=interrupt)
    assert 0 < sum(sizes) < 12
    assert texts(policy) == expected
    assert sum(sizes) == 12


def test_a_model_that_fails_the_trial_is_sampled_the_slow_way(policy, monkeypatch):
    expected = texts(policy, cache=False)
    monkeypatch.setattr(decoding._RoomyLayer, "update", lambda self, keys, values, *_: (keys, values))
    assert not Policy(locate(policy), 1.0, 4).remembers
    assert texts(policy, cache=False) == expected


def test_long_prompts_and_unfinished_replies_are_counted(tmp_path):
    folder = save(tmp_path, max_position_embeddings=48)
    old = Item(user("2 + 2?"), (Reply(assistant("4")), Reply(assistant("5"), "other")), (Vote(0, 1),), answer="4")
    for _ in ("sampled", "cached"):
        [item], notes = sample_pool(folder, [ITEMS[3], old], **SETTINGS | {"replies": 8, "max_new_tokens": 2})
        assert (item.answer, item.votes, len({reply.name for reply in item.replies})) == ("4", (), 8)
        assert notes[0].startswith("1 of 2 prompts leave no room")
        assert "of 8 sampled replies reached the limit of 2 tokens" in notes[1]
    with pytest.raises(InputError, match="Every prompt"):
        texts(folder, max_new_tokens=48)


def test_an_adapter_is_merged_into_its_base(policy, tmp_path):
    from peft import LoraConfig, get_peft_model

    settings = LoraConfig(r=2, target_modules=["v_proj"], init_lora_weights=False, task_type="CAUSAL_LM")
    adapted = get_peft_model(AutoModelForCausalLM.from_pretrained(policy), settings)
    adapted.save_pretrained(tmp_path / "adapter")
    adapted.merge_and_unload().save_pretrained(tmp_path / "merged")
    models.tokenizer().save_pretrained(tmp_path / "merged")
    assert texts(str(tmp_path / "adapter")) == texts(str(tmp_path / "merged")) != texts(policy)


def test_bad_requests_are_refused(policy, tmp_path):
    with pytest.raises(InputError, match="not a causal language model"):
        texts(str(models.save(tmp_path / "classifier")))
    for change in ({"replies": 0}, {"temperature": 0}, {"temperature": float("nan")}, {"max_new_tokens": 0}):
        with pytest.raises(InputError, match="must exceed 0"):
            texts(policy, **change)
