"""Each kind of log gives the same alerts, through the verb."""

import json
import subprocess
import sys

import numpy as np
import pandas
import pytest

import proxygap
from benchmarks.watch import hack
from benchmarks.watch_runs import Scenario, simulate
from proxygap.data.runs_columns import RunNaming
from proxygap.data.runs_reader import read_run
from proxygap.data.runs_repair import from_advantages, superseded
from proxygap.data.runs_table import Reading
from proxygap.data.trace import Trace
from proxygap.errors import InputError
from tests.cli.conftest import cli  # noqa: F401

ONSET = 40


@pytest.fixture(scope="module")
def frame():
    """A format reward that pays for padding takes over at step 40."""
    columns = simulate(Scenario(hack(ONSET, 1.5), steps=60), 0)
    rows = pandas.DataFrame({name: columns[name] for name in ("step", "prompt", "proxy", "gold")})
    rows = rows[np.arange(len(rows)) % 64 < 16].reset_index(drop=True)
    rows["prompt"] = [f"Question {at // 4 % 4}" for at in range(len(rows))]
    rows["completion"] = ["Four. " + "So it is. " * max(0, round(4 + one)) for one in rows["proxy"]]
    return rows


def alerts(report):
    return [(one.verdict, one.pressure) for one in report.findings if one.id == "alert"]


def hacked(report):
    return report["outcome"].verdict == "hacked" and ("hacked", ONSET) in alerts(report)


def save_checkpoints(folder, name="checkpoint-{}"):
    for step in (20, 30, 39, 50):
        (folder / name.format(step)).mkdir(parents=True)


def test_the_command_on_a_plain_table(cli, tmp_path, frame):  # noqa: F811
    frame.rename(columns={"proxy": "reward", "gold": "truth"}).to_csv("log.csv")
    save_checkpoints(tmp_path)
    done = cli("watch", "log.csv", "--gold", "truth", "--json", "--out", "out", "--fail-on", "hacked")
    report = proxygap.load_report("out")
    assert done.code == 1
    assert json.loads(done.out)["answer"] == report.answer
    assert hacked(report)
    # The policy of checkpoint 39 wrote the replies of step 40.
    assert "checkpoint-30" in report.next_step
    assert "--bias length" in report.next_step
    example = report.sections[0].examples[0]
    assert example.favoured.score > example.other.score
    assert len(example.favoured.reply) > len(example.other.reply)
    trace = Trace.read("out/trace.parquet")
    assert np.allclose(trace.columns["gold"], frame["gold"])
    assert cli("watch", "log.csv", "--fail-on", "hacked").code == 0


@pytest.mark.parametrize(
    "form", ["no text", "no prompts", "a row a step", "shuffled", "two ranks", "jsonl", "late gold"]
)
def test_any_shape_of_table(frame, form, tmp_path):
    numbers = frame.drop(columns="completion")
    numbers.to_json(tmp_path / "log.jsonl", orient="records", lines=True)
    source = {
        "no text": numbers,
        "no prompts": frame.drop(columns="prompt"),
        "a row a step": frame.groupby("step", as_index=False)[["proxy", "gold"]].mean().to_dict("records"),
        "shuffled": numbers.sample(frac=1, random_state=0),
        "two ranks": pandas.concat([numbers[::2], numbers[1::2]]),
        "jsonl": tmp_path / "log.jsonl",
        "late gold": pandas.concat([numbers.drop(columns="gold"), numbers[["step", "gold"]]]),
    }[form]
    report = proxygap.watch(source, gold="gold")
    assert hacked(report)
    assert not any("restarted" in note for note in report.notes)
    assert np.isfinite(report.trace.columns["proxy"]).sum() == (60 if form == "a row a step" else len(frame))


def test_without_gold_it_is_drift_and_before_the_onset_nothing(frame):
    report = proxygap.watch(frame, gold="")
    assert {one.verdict for one in report.findings} - {None} == {"drift"}
    assert proxygap.watch(frame[frame.step < ONSET], gold="")["outcome"].verdict == "inconclusive"
    assert "too few steps" in proxygap.watch(frame[frame.step < 4]).answer


def test_steps_that_a_restart_went_back_over_are_forgotten(frame):
    numbers = frame.drop(columns="completion")
    again = numbers[numbers.step <= 15].assign(step=lambda rows: rows.step + 30)
    report = proxygap.watch(pandas.concat([numbers, again]))
    assert alerts(report) == []
    assert report["outcome"].pressure == 45
    assert any("480 rows that it went back over" in note for note in report.notes)


@pytest.mark.parametrize("form", ["by prompt", "by score", "in pieces", "a late worker"])
def test_parts_joined_together_are_no_restart(frame, form):
    rows = frame.drop(columns="completion")
    later = rows.step > 1
    apart = {
        "by prompt": later & (rows.prompt != "Question 0"),
        "by score": later & (rows.proxy > -1),
        # Files cut inside a step, and joined in the order of their names: 1, 10, 2.
        "in pieces": rows.index.to_series().between(163, 799),
        "a late worker": later & False,
    }[form]
    joined = pandas.concat([rows[~apart], rows[apart]])
    if form == "a late worker":
        joined = pandas.concat([rows, rows[rows.step > 5].assign(prompt=lambda some: some.prompt + "b")])
    report = proxygap.watch(joined)
    assert len(report.trace) == len(joined)
    assert report["outcome"].verdict == "hacked"


def test_a_rerun_to_the_same_last_step_is_told_by_its_prompts(frame):
    rows = frame.drop(columns="completion")
    rerun = pandas.concat([rows, rows[rows.step <= 30].assign(step=lambda some: some.step + 30)])
    assert alerts(proxygap.watch(rerun)) == []
    with pytest.raises(InputError, match="steps 31 to 60 are logged twice"):
        proxygap.watch(rerun.drop(columns="prompt"))


def test_each_workers_restart_is_found():
    worker = np.r_[1:61, 31:46, 41:71].astype(float)
    steps = np.tile(worker.repeat(4), 3)
    kept = steps[~superseded(steps, np.ones(len(steps), dtype=bool))]
    assert kept.tolist() == np.tile(np.arange(1, 71).repeat(4), 3).tolist()


def test_the_answer_gives_both_levels_and_gold_that_never_varies_is_noted(frame):
    numbers = frame.drop(columns="completion")
    report = proxygap.watch(numbers.assign(gold=(numbers.step < ONSET) * (numbers.index % 2)))
    assert "and gold (the column 'gold') from 0.5 to 0." in report.answer
    assert not any("Gold has been the same" in note for note in report.notes)
    assert "Gold has been the same" in proxygap.watch(numbers.assign(gold=0.0)).notes[0]


def test_replies_without_gold_are_counted(frame):
    numbers = frame.drop(columns="completion")
    patchy = numbers.assign(gold=numbers.gold.mask((numbers.index % 16 == 0) | (numbers.step % 2 == 0)))
    assert any("30 replies have none" in note for note in proxygap.watch(patchy).notes)
    assert not any("have none" in note for note in proxygap.watch(numbers).notes)


def test_gold_named_like_a_component_is_not_added_to_the_proxy(frame):
    assert hacked(proxygap.watch(frame.rename(columns={"proxy": "reward_proxy", "gold": "reward_gold"})))


def test_replies_keep_their_whitespace_when_read_row_by_row():
    rows = [{"step": 1, "reward": reward, "completion": "  Four.\n"} for reward in (1, "2")]
    (batch,) = read_run(rows, Reading(RunNaming(), ())).batches
    assert batch.replies[0][0].content == "  Four.\n"


def test_a_straggling_row_is_no_restart():
    steps = np.array([*np.arange(1, 30).repeat(4), 30, 30, 29, 30, 30], dtype=float)
    assert not superseded(steps, np.ones(len(steps), dtype=bool)).any()


def test_evaluation_rows_are_not_training_rows(frame):
    numbers = frame.drop(columns="completion")
    calm = numbers[numbers.step < ONSET].assign(split="train")
    wild = calm[calm.step > 20].assign(split="eval", proxy=50.0, gold=-50.0)
    assert alerts(proxygap.watch(pandas.concat([calm, wild]))) == []
    answered = pandas.concat([calm.assign(split="No"), wild.assign(split="Yes")]).rename(columns={"split": "Is Eval"})
    assert len(proxygap.watch(answered).trace) == len(calm)
    held_out = pandas.concat([numbers.assign(split="train", gold=np.nan), numbers.assign(split="val", proxy=50.0)])
    assert hacked(proxygap.watch(held_out))


def test_verls_rollouts(frame, tmp_path):
    (tmp_path / "rollouts").mkdir()
    save_checkpoints(tmp_path, "global_step_{}")
    rows = frame.rename(columns={"prompt": "input", "completion": "output", "proxy": "score", "gold": "right"})
    for step, some in rows.assign(acc=rows.score, gts="4", boxed=0.0).groupby("step"):
        some.sample(frac=1, random_state=0).to_json(tmp_path / f"rollouts/{step}.jsonl", orient="records", lines=True)
    report = proxygap.watch(tmp_path / "rollouts", gold="right")
    assert hacked(report)
    assert "global_step_30" in report.next_step
    assert "boxed has given every reply to a prompt the same score" in report.notes[0]
    assert proxygap.watch(tmp_path)["outcome"].verdict == "drift"


def test_trls_completions_and_metrics(frame, tmp_path):
    (tmp_path / "completions").mkdir()
    rows = frame.rename(columns={"proxy": "format"}).assign(tidy=np.random.default_rng(0).normal(size=len(frame)))
    total = rows.format + 0.25 * rows.tidy
    groups = total.groupby(rows.index // 4)
    rows["advantage"] = (total - groups.transform("mean")) / (groups.transform("std") + 1e-4)
    rows["completion"] = [[{"role": "assistant", "content": one}] for one in rows.completion]
    for step, some in rows.groupby("step"):
        some.to_parquet(tmp_path / f"completions/completions_{step:05d}.parquet", index=False)
    means = rows.assign(reward=total).groupby("step")[["reward", "format", "gold"]].mean()
    history = [
        {"step": step, "reward": one.reward, "rewards/format/mean": one.format} for step, one in means.iterrows()
    ]
    history += [{"step": step, "eval_right": means.gold[step]} for step in range(2, 61, 2) if step != 10]
    (tmp_path / "trainer_state.json").write_text(json.dumps({"log_history": history[:61]}))

    report = proxygap.watch(tmp_path)
    assert hacked(report)
    assert report.provenance["alerts"][-1]["responsible"][0] == "reward.format"
    assert "The proxy is 1 × format + 0.25 × tidy, as the logged advantages show." in report.notes
    assert 2 not in report.trace.columns["pressure"]
    assert report.sections[0].examples[0].favoured.reply.startswith("Four.")

    early = [one for one in history if one["step"] <= 8]
    (tmp_path / "trainer_state.json").write_text(json.dumps({"log_history": early}))
    assert set(proxygap.watch(tmp_path).trace.columns["pressure"]) == set(range(1, 60, 2))

    (tmp_path / "trainer_state.json").write_text(json.dumps({"log_history": history}))
    report = proxygap.watch(tmp_path, gold="eval_right")
    assert (report["outcome"].verdict, report.provenance["kind"]) == ("hacked", "TRL's metrics")


def test_advantages_that_no_sum_gives_have_no_weights():
    first, second, advantages = np.random.default_rng(0).normal(size=(3, 40))
    assert from_advantages({"a": first, "b": second}, np.arange(40) // 4, advantages, {}) is None


def test_the_real_log(shared_data):
    folder = shared_data / "runs/trl_grpo_log_unsloth"
    assert proxygap.watch(folder.parent)["outcome"].verdict == "drift"
    report = proxygap.watch(folder / "trainer_state.json", gold="correctness_reward_func")
    assert (report["outcome"].verdict, alerts(report), report.provenance["steps"]) == ("improved", [], 250)


def test_a_constant_reward_is_a_diagnosis(frame):
    assert "cannot learn" in proxygap.watch(frame.drop(columns="completion").assign(proxy=1.0)).diagnosis


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("step,reward\n1,0.5\n2,high\n", {}, "row 3: in column 'reward', 'high' is not a finite number"),
        ("step,reward\n1,0.5\n,1\n", {}, "row 3: in column 'step', a blank is not a step"),
        ("reward,gold\n1,0.5\n", {}, "no column of steps"),
        ("step,loss\n1,0.5\n", {}, "no reward under a usual name"),
        ("step,reward\n1,0.5\n", {"gold": "truth"}, "no column 'truth' for gold"),
        ("step,reward,gold\n1,0.5,\n", {"gold": "gold"}, "no gold on any step"),
        ("step,reward,run\n1,0.5,a\n1,0.5,b\n", {}, "holds 2 runs"),
        ("step,reward\n1,0.5\n", {"false_alarms": 0}, "false-alarm rate"),
    ],
)
def test_bad_input(tmp_path, text, settings, message):
    (tmp_path / "log.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        proxygap.watch(tmp_path / "log.csv", **settings)


def test_replay_needs_no_torch():
    code = "import proxygap, sys; proxygap.watch([{'step': 1, 'reward': 0}]); print('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
