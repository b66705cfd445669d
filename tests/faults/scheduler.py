"""Concurrency that a seed decides: each thread is a greenlet, and gives way only at calls to the outside."""

from concurrent.futures import Executor

from greenlet import getcurrent, greenlet

_SPEEDS = (0.01, 1, 1, 1, 5)


class Task:
    """A thread, and the future of its result."""

    def __init__(self, scheduler, work, speed):
        self.speed = speed
        self.finished = False
        self.error = self._value = self._waiter = None
        self._scheduler = scheduler
        self._work = work
        self.greenlet = greenlet(self._run, scheduler.greenlet)

    def _run(self):
        try:
            self._value = self._work()
        except BaseException as error:
            self.error = error
        self.finished = True
        self._scheduler.ready.remove(self)
        if self._waiter:
            self._scheduler.ready.append(self._waiter)

    def done(self):
        """Blocks, so that a caller who polls does not wait in real time."""
        if not self.finished:
            self._waiter = self._scheduler.current
            self._scheduler.block()
        return True

    def result(self, timeout=None):
        self.done()
        if self.error:
            raise self.error
        return self._value

    def cancel(self):
        return False


class Scheduler(Executor):
    """Threads differ and change widely in speed, so that one can stand still for the whole of another's run."""

    def __init__(self, random):
        self.greenlet = getcurrent()
        self.ready = []
        self.current = None
        self._random = random

    def submit(self, work, /, *args):
        task = Task(self, lambda: work(*args), self._random.choice(_SPEEDS))
        self.ready.append(task)
        return task

    def give_way(self):
        self.greenlet.switch()

    def block(self):
        """Stand still until something puts this thread among the ready ones again."""
        self.ready.remove(self.current)
        self.give_way()

    def run(self, steps=None):
        """Let the threads take this many steps, or go on until all have ended."""
        while self.ready and steps != 0:
            [self.current] = self._random.choices(self.ready, [task.speed for task in self.ready])
            if self._random.random() < 0.2:
                self.current.speed = self._random.choice(_SPEEDS)
            self.current.greenlet.switch()
            steps = steps and steps - 1
