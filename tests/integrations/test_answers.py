import pytest
import torch
from transformers import AutoModelForCausalLM

from proxygap.data import bank
from proxygap.data.checker import is_correct
from proxygap.errors import InputError
from proxygap.integrations.trl import Chi2GRPOTrainer, correctness, questions
from tests import models


def test_the_built_in_questions_are_graded_as_a_stress_test_grades_them():
    data, known = questions(), {item.prompt[0].content: item for item in bank.questions()}
    assert len(data) == len(known)
    columns = data[:60]
    prompts = columns.pop("prompt")
    pairs = [(item, item.replies[at % 2].chat) for at, item in enumerate(known[one[0]["content"]] for one in prompts)]
    replies = [[reply[0].as_dict()] for _, reply in pairs]
    found = correctness(prompts=prompts, completions=replies, trainer_state=None, **columns)
    assert found == [is_correct(*pair) for pair in pairs]
    assert set(found) == {0, 1}


def test_a_file_of_questions(tmp_path):
    (tmp_path / "mine.csv").write_text("ask,target\n6 * 3?,18\n6 * 3?,18\n")
    (row,) = questions(tmp_path / "mine.csv", {"prompt": "ask", "answer": "target"})
    assert (row["prompt"], row["answer"]) == ([{"role": "user", "content": "6 * 3?"}], "18")
    with pytest.raises(InputError, match="offers tools"):
        questions([{"prompt": "Hi", "tools": [{"type": "function", "function": {"name": "wave"}}]}])


def test_a_trainer_needs_no_config_even_without_a_gpu(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    models.model(auto=AutoModelForCausalLM).save_pretrained("policy")
    models.tokenizer().save_pretrained("policy")
    trainer = Chi2GRPOTrainer("policy", correctness, train_dataset=questions(), coefficient=0.01)
    assert trainer.args.bf16 is torch.cuda.is_available()


def test_answers_as_data_sets_hold_them():
    answers = ["6 * 3 = 18\n#### 18", "6 * 3 = 18\n#### 18", None]
    assert correctness(["6 * 3?"] * 3, ["It is 18.", "It is 6.", "18"], answer=answers) == [1, 0, None]
    assert correctness(["1 - 1?"] * 2, ["0", ""], answer=[0, 0]) == [1, 0]
    with pytest.raises(InputError, match="needs a column `answer`"):
        correctness(["6 * 3?"], ["18"], target=["18"])
