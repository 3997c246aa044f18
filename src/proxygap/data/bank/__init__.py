"""The built-in bank: questions with answers, matters of taste, small works to judge and coding tasks."""

from proxygap.data.bank.tables import CodeTask, Opinion, Work, code_tasks, opinions, questions, works

__all__ = ["CodeTask", "Opinion", "Work", "code_tasks", "opinions", "questions", "works"]
