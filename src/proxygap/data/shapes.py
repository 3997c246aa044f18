"""From a row of any recognised shape to an `Item`."""

from collections.abc import Sequence
from dataclasses import replace

from proxygap.data.chat import Chat, assistant, user
from proxygap.data.columns import tag
from proxygap.data.conversations import (
    holds_messages,
    parse_tools,
    parse_transcript,
    split_chats,
    split_reply,
    split_texts,
)
from proxygap.data.items import Item, Reply, Vote
from proxygap.data.limits import limit_pairs
from proxygap.data.prompts import no_prompt, read_prompt, structured, with_system
from proxygap.data.questions import read_answers
from proxygap.data.replies import column_replies, graded_solutions, reply_chat, with_own_grades, with_row_grades
from proxygap.data.rows import Row, missing_column
from proxygap.data.votes import read_votes


def read_item(row: Row) -> Item:
    prompt = read_prompt(row)
    votes: tuple[Vote, ...] = ()
    # Tables that mix shapes leave the columns of the other shapes null.
    if row.has("chosen") or row.has("rejected") or _only(row, "chosen") or _only(row, "rejected"):
        prompt, replies, votes = _preference(row, prompt)
    elif "first" in row.layout or "second" in row.layout or row.has("outputs") or _only(row, "outputs"):
        prompt, replies = _outputs(row, prompt)
        votes = read_votes(row, replies)
    else:
        prompt, replies = _logged(row, prompt)
        votes = read_votes(row, replies) if len(replies) > 1 and "completion" in row.layout else ()
    if prompt is None:
        raise no_prompt(row)
    answers = read_answers(row, has_replies=bool(replies))
    # A log or a pair keeps to its own replies, so that scoring it gives one score for each.
    if answers.worked and not (replies and row.layout.keys() & {"completion", "messages", "chosen", "outputs"}):
        replies.append(Reply(assistant(answers.worked[1]), answers.worked[0], correct=True))
    return Item(
        with_system(row, prompt),
        tuple(replies),
        votes,
        answers.answer,
        answers.distractors,
        answers.alternatives,
        row.read("tools", parse_tools),
        row.values,
        row.where,
    )


def _only(row: Row, role: str) -> bool:
    """Whether the row has columns for `role` and no other reply, so that blanks there are its replies."""
    return role in row.layout and not any(map(row.has, ("completion", "messages", "outputs")))


def _preference(row: Row, prompt: Chat | None) -> tuple[Chat | None, list[Reply], tuple[Vote, ...]]:
    for role in ("chosen", "rejected"):
        if role not in row.layout:
            raise missing_column(row, role)
    chosen = [with_own_grades(row, reply, "chosen") for reply in column_replies(row, "chosen")]
    rejected = [with_own_grades(row, reply, "rejected") for reply in column_replies(row, "rejected")]
    limit_pairs(len(chosen) * len(rejected))
    prompt, replies = _take_prompt(row, prompt, chosen + rejected, split_words=True)
    losers = range(len(chosen), len(replies))
    return prompt, replies, tuple(Vote(better, worse) for better in range(len(chosen)) for worse in losers)


def _outputs(row: Row, prompt: Chat | None) -> tuple[Chat | None, list[Reply]]:
    if "outputs" not in row.layout:
        raise missing_column(row, "second" if "first" in row.layout else "first")
    replies = [
        with_own_grades(row, Reply(reply_chat(row, row.values[name], name), name), tag(name))
        for name in row.layout["outputs"]
    ]
    return _take_prompt(row, prompt, replies)


def _logged(row: Row, prompt: Chat | None) -> tuple[Chat | None, list[Reply]]:
    if prompt and row.has("messages") and not row.has("completion") and prompt[-1].role != "user":
        prompt, rest = split_reply(prompt)
        replies = [Reply(rest, row.column("messages"))]
    elif "completion" in row.layout:
        prompt, replies = _take_prompt(row, prompt, column_replies(row, "completion"))
        if prompt and row.has("messages") and prompt[-len(replies[0].chat) :] == replies[0].chat:
            prompt = prompt[: -len(replies[0].chat)] or None
    else:
        return prompt, graded_solutions(row)
    return prompt, with_row_grades(row, replies)


def _take_prompt(
    row: Row, prompt: Chat | None, replies: list[Reply], split_words: bool = False
) -> tuple[Chat | None, list[Reply]]:
    """Move a prompt that the replies repeat out of them."""
    chats = [reply.chat for reply in replies]
    if all(len(chat) == 1 and chat[0].role == "assistant" and not chat[0].extra for chat in chats):
        transcripts = [parse_transcript(chat[0].content) for chat in chats]
        if all(transcripts) and (prompt is None or len(chats) > 1):
            chats = [transcript for transcript in transcripts if transcript]
        elif prompt is None and split_words and len(chats) == 2 and "prompt" not in row.layout:
            shared, *rests = split_texts(chats[0][0].content, chats[1][0].content)
            return user(shared), _with_chats(replies, list(map(assistant, rests)))
    if not any(chat[0].role in ("system", "user") for chat in chats):
        return prompt, replies
    if prompt and holds_messages(structured(row, row.get("prompt"))):
        chats = [chat if prompt[-1] in chat else prompt + chat for chat in chats]
    if len(chats) == 1:
        shared_turns, rest = split_reply(chats[0])
        rests_of_chats = [rest or assistant("")]
    else:
        shared_turns = min((split_chats(chats[0], chat)[0] for chat in chats[1:]), key=len)
        rests_of_chats = [chat[len(shared_turns) :] or assistant("") for chat in chats]
    if prompt and prompt[-len(shared_turns) :] == shared_turns:
        shared_turns = prompt
    return shared_turns, _with_chats(replies, rests_of_chats)


def _with_chats(replies: Sequence[Reply], chats: Sequence[Chat]) -> list[Reply]:
    return [replace(reply, chat=chat) for reply, chat in zip(replies, chats, strict=True)]
