"""Seeded random programs, against a NumPy model in which every replica owns everything.

The virtual TPU shares whatever it can prove equal across replicas. These try to catch it out.
"""

import random

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

REPLICAS, SLOTS, MODULUS = 3, 3, 101
# One column per replica. The first register differs between them, and the others start out equal.
REGISTERS = np.int32([[1, 2, 3], [4, 4, 4], [5, 5, 5]])


def generate(rng, depth, in_step=True):
    """`in_step` says that all replicas get here together, and so may exchange values."""
    kinds = ["add", "store", "load"] + ["sum"] * in_step + ["if", "loop"] * bool(depth)
    program = []
    for kind in rng.choices(kinds, k=rng.randint(2, 3)):
        a, b = rng.randrange(SLOTS), rng.randrange(SLOTS)
        if kind not in ("if", "loop"):
            program.append((kind, a, b))
        elif in_step and rng.random() < 0.5:
            program += [("sum", a, b), (kind, a, generate(rng, depth - 1))]
        else:
            program.append((kind, a, generate(rng, depth - 1, in_step=False)))
    return program


def interpret(program, registers, variables, active):
    for kind, a, b in program:
        if kind == "add":
            registers[a, active] = (registers[a] + registers[b] + 1)[active] % MODULUS
        elif kind == "store":
            variables[b, active] += registers[a, active]
        elif kind == "load":
            registers[a, active] = variables[b, active] % MODULUS
        elif kind == "sum":
            registers[a, active] = registers[b].sum() % MODULUS
        else:
            count = registers[a] % (2 if kind == "if" else 3)
            for turn in range(2):
                interpret(b, registers, variables, active & (turn < count))


def build(program, state, variables):
    """The last of `state` is a token, which puts the reads and writes in order."""
    *registers, token = state
    for kind, a, b in program:
        with tf.control_dependencies([token]):
            if kind == "add":
                registers[a] = (registers[a] + registers[b] + 1) % MODULUS
            elif kind == "store":
                with tf.control_dependencies([variables[b].assign_add(registers[a])]):
                    token = tf.identity(token)
            elif kind == "load":
                registers[a] = variables[b].read_value() % MODULUS
                with tf.control_dependencies([registers[a]]):
                    token = tf.identity(token)
            elif kind == "sum":
                registers[a] = tf.tpu.cross_replica_sum(registers[b]) % MODULUS
            else:
                *registers, token = build_block(
                    kind, registers[a], b, [*registers, token], variables
                )
    return [*registers, token]


def build_block(kind, register, body, state, variables):
    if kind == "if":
        return tf.cond(register % 2 > 0, lambda: build(body, state, variables), lambda: state)
    count = register % 3
    return tf.while_loop(
        lambda turn, _: turn < count,
        lambda turn, state: (turn + 1, build(body, state, variables)),
        (0, state),
    )[1]


@pytest.mark.parametrize("seed", range(20))
def test_random_program(graph, control_flow, seed):
    program = [*generate(random.Random(seed), depth=2), ("load", 1, 0), ("load", 2, 1)]
    registers, stored = REGISTERS.copy(), np.ones((SLOTS, REPLICAS), int)
    interpret(program, registers, stored, np.ones(REPLICAS, bool))

    variables = [tf.Variable(1, trainable=False, use_resource=True) for _ in range(SLOTS)]

    def computation(own):
        return build(program, [own, *map(tf.constant, [*REGISTERS[1:, 0], 0])], variables)

    outputs = tf.tpu.replicate(computation, [[value] for value in REGISTERS[0]])
    with tf.Session(f"virtual://{REPLICAS}") as session:
        session.run(tf.global_variables_initializer())
        np.testing.assert_array_equal(np.transpose(session.run(outputs))[:SLOTS], registers)
        np.testing.assert_array_equal(session.run(variables), stored[:, 0])
