"""The built-in bank: questions with answers, matters of taste, small works to judge, coding tasks and chats."""

from proxygap.data.bank.tables import CodeTask, Opinion, Work, chats, code_tasks, opinions, questions, works

__all__ = ["CodeTask", "Opinion", "Work", "chats", "code_tasks", "opinions", "questions", "works"]
