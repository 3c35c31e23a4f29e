"""Times each heavy op on the shapes of real networks: as optimized, on Eigen, and on oneDNN.

    python -m benchmarks.kernels

It prints CPU milliseconds on one thread, and the optimized form over the best of the three.
"""

import functools
import os
import statistics
import time

os.environ["TF_MKL_OPTIMIZE_PRIMITIVE_MEMUSE"] = "false"  # As the fast path sets it.

import tensorflow.compat.v1 as tf

from estimator_kit.compat.graph_optimizer import patterns
from estimator_kit.compat.graph_optimizer.kernels import onednn
from estimator_kit.compat.speed import machine, sessions, stepping


def convolution(stride=1, padding="SAME"):
    return functools.partial(tf.nn.conv2d, strides=stride, padding=padding)


def depthwise(stride):
    return lambda x, w: tf.nn.depthwise_conv2d_native(x, w, [1, stride, stride, 1], "SAME")


def volume(x, w):
    return tf.nn.conv3d(x, w, [1] * 5, "SAME")


def batch_norm(x, scale):
    return tf.nn.fused_batch_norm(x, scale, scale)[0]


CASES = {
    "MNIST, first": (convolution(), (32, 28, 28, 1), (5, 5, 1, 32)),
    "MNIST, second": (convolution(), (32, 14, 14, 32), (5, 5, 32, 64)),
    "CIFAR, first": (convolution(), (32, 32, 32, 3), (3, 3, 3, 16)),
    "CIFAR, 16 channels": (convolution(), (32, 32, 32, 16), (3, 3, 16, 16)),
    "CIFAR, stride 2": (convolution(2), (32, 32, 32, 16), (3, 3, 16, 32)),
    "CIFAR, shortcut": (convolution(2), (32, 32, 32, 16), (1, 1, 16, 32)),
    "ImageNet, first": (convolution(2), (4, 112, 112, 3), (7, 7, 3, 64)),
    "ImageNet, bottleneck": (convolution(), (8, 14, 14, 256), (1, 1, 256, 64)),
    "ImageNet, 7x7": (convolution(), (4, 7, 7, 512), (3, 3, 512, 512)),
    "One image": (convolution(), (1, 28, 28, 32), (3, 3, 32, 32)),
    "4x4": (convolution(), (32, 4, 4, 128), (3, 3, 128, 128)),
    "4x4 to 2x2": (convolution(2), (32, 4, 4, 128), (3, 3, 128, 256)),
    "2x2": (convolution(), (32, 2, 2, 256), (3, 3, 256, 256)),
    "1x1": (convolution(), (32, 1, 1, 512), (3, 3, 512, 512)),
    "DCGAN, 5x5 on 4x4": (convolution(2), (32, 4, 4, 128), (5, 5, 128, 64)),
    "DCGAN, 4x4 on 8x8": (convolution(2), (32, 8, 8, 128), (4, 4, 128, 128)),
    "Atari": (convolution(4, "VALID"), (32, 84, 84, 4), (8, 8, 4, 32)),
    "Inception, 1x7": (convolution(), (8, 17, 17, 128), (1, 7, 128, 128)),
    "Segmentation, last": (convolution(), (8, 64, 64, 32), (1, 1, 32, 1)),
    "Text CNN": (convolution(1, "VALID"), (32, 50, 128, 1), (3, 128, 1, 100)),
    "conv1d": (convolution(), (32, 1, 50, 128), (1, 5, 128, 100)),
    "Audio, first": (convolution(), (4, 1, 2000, 1), (1, 64, 1, 32)),
    "Depthwise": (depthwise(1), (8, 56, 56, 64), (3, 3, 64, 1)),
    "Depthwise, stride 2": (depthwise(2), (8, 14, 14, 384), (5, 5, 384, 1)),
    "Depthwise, 4x4": (depthwise(1), (32, 4, 4, 512), (3, 3, 512, 1)),
    "3-D": (volume, (2, 16, 16, 16, 16), (3, 3, 3, 16, 16)),
    "3-D, one volume": (volume, (1, 16, 16, 16, 8), (3, 3, 3, 8, 16)),
    "Batch norm": (batch_norm, (64, 32, 32, 16), (16,)),
    "Average pooling": (lambda x: tf.nn.avg_pool(x, 3, 1, "SAME"), (8, 35, 35, 64)),
    "Dense, thin": (tf.matmul, (32, 228), (228, 512)),
    "Dense, wide": (tf.matmul, (100, 3136), (3136, 1024)),
    "Attention": (tf.matmul, (32, 128, 128), (32, 128, 64)),
}


def milliseconds(session, tensor):
    run = sessions.prepared_run(session, [tensor], [], on_this_thread=True)
    times = []
    while len(times) < 2 or sum(times[1:]) < 0.03:
        began = time.process_time()
        run()
        times.append(time.process_time() - began)
    return 1000 * statistics.median(times[1:])


def on_onednn(op):
    name = f"_Mkl{op.type}" if "MatMul" in op.type else f"_MklNative{op.type}"
    return onednn.build(name, op.inputs, patterns.attributes(op))[0]


def first_value(tensor):
    """Returns something to fetch that needs the tensor, and is quick to hand over."""
    return tf.reshape(tensor, [-1])[0]


def time_case(function, *shapes):
    """Yields the type and the three times of the op, and of each op of its gradient."""
    inputs = [tf.identity(tf.Variable(tf.random.normal(shape))) for shape in shapes]
    result = function(*inputs)
    gradients = tf.gradients(result, inputs, tf.Variable(tf.random.normal(result.shape)))
    heavy = [each for each in (result, *gradients) if each.op.type not in ("AddN", "Reshape")]
    own = [first_value(each) for each in heavy]
    others = [first_value(on_onednn(each.op)) for each in heavy]
    config = tf.ConfigProto(intra_op_parallelism_threads=1)
    plain = tf.Session(config=config)
    with stepping.optimized(plain.graph, own):
        optimized = tf.Session(config=config)
    for session in (plain, optimized):
        session.run(tf.global_variables_initializer())
    for tensor, first, other in zip(heavy, own, others, strict=True):
        forms = (optimized, first), (plain, first), (plain, other)
        yield tensor.op.type, [milliseconds(*form) for form in forms]


def main():
    tf.disable_v2_behavior()
    machine.keep_freed_memory()
    print("| Case | Op | Optimized | Eigen | oneDNN | Over the best |\n|---|---|---|---|---|---|")
    for name, case in CASES.items():
        with tf.Graph().as_default():
            for op_type, times in time_case(*case):
                cells = " | ".join(f"{each:.2f}" for each in times)
                print(f"| {name} | {op_type} | {cells} | {times[0] / min(times):.1f} |", flush=True)


if __name__ == "__main__":
    main()
