"""Changes a folder in each of TensorFlow's ways, and prints what TensorFlow then finds there.

`tensorflow_work.py FOLDER first` makes the files, and `tensorflow_work.py FOLDER second` replaces
them. `tensorflow_work.py FOLDER list` prints each one's digest.
"""

import hashlib
import os
import sys

import tensorflow.compat.v1 as tf

HOME, WORD = sys.argv[1:]
VALUE = len(WORD)
gfile = tf.io.gfile


def write(name, mode="w"):
    with gfile.GFile(f"{HOME}/{name}", mode) as file:
        file.write(f"{WORD}\n")


def read(name):
    with gfile.GFile(f"{HOME}/{name}") as file:
        return file.read()


def elements(session, dataset):
    iterator = tf.data.make_initializable_iterator(dataset.batch(99))
    session.run(iterator.initializer)
    return session.run(iterator.get_next()).tolist()


def files():
    if gfile.exists(f"{HOME}/afresh"):
        gfile.rmtree(f"{HOME}/afresh")
    gfile.makedirs(f"{HOME}/afresh/inner")
    write(f"afresh/inner/{WORD}")
    write("text")
    write("log", "a")
    if gfile.exists(f"{HOME}/results"):
        gfile.rename(f"{HOME}/results", f"{HOME}/backup")
        gfile.remove(f"{HOME}/spare")
        print(
            read("backup/first"), [gfile.exists(f"{HOME}/{x}") for x in ("results/first", "spare")]
        )
    else:
        write("spare")
    gfile.mkdir(f"{HOME}/results")
    write(f"results/{WORD}")
    gfile.copy(f"{HOME}/log", f"{HOME}/copy", overwrite=True)
    print(read("text"), read("copy"), gfile.stat(f"{HOME}/log").length)
    print(sorted(gfile.glob(f"{HOME}/*/*")), gfile.listdir(f"{HOME}/afresh/inner"))


def ops(session):
    with tf.python_io.TFRecordWriter(f"{HOME}/{WORD}.records") as writer:
        writer.write(WORD.encode())
    names = tf.data.Dataset.list_files(f"{HOME}/*.records", shuffle=False)
    print(elements(session, names), elements(session, names.flat_map(tf.data.TFRecordDataset)))
    print(list(tf.python_io.tf_record_iterator(f"{HOME}/{WORD}.records")))
    lines = tf.data.TextLineDataset(f"{HOME}/log")
    print(elements(session, lines.cache(f"{HOME}/{WORD}.cache")))
    name = tf.placeholder(tf.string, [])
    session.run(tf.io.write_file(name, WORD), {name: f"{HOME}/fed"})
    session.run(tf.io.write_file(f"{HOME}/constant", WORD))
    print(session.run([tf.io.read_file(f"{HOME}/{each}") for each in ("fed", "constant")]))
    words = tf.lookup.TextFileInitializer(f"{HOME}/text", tf.string, -2, tf.int64, -1)
    table = tf.lookup.StaticHashTable(words, -1)
    _, queued = tf.TextLineReader().read(tf.train.string_input_producer([f"{HOME}/text"]))
    session.run(table.initializer)
    coordinator = tf.train.Coordinator()
    tf.train.start_queue_runners(session, coordinator)
    print(session.run([queued, table.lookup(tf.constant(WORD))]))
    coordinator.request_stop()


def models(session):
    weight = tf.get_variable("weight", initializer=VALUE)
    session.run(weight.initializer)
    for name, saver in {"plain": tf.train.Saver(), "sharded": tf.train.Saver(sharded=True)}.items():
        gfile.makedirs(f"{HOME}/{name}")
        print(saver.save(session, f"{HOME}/{name}/model", global_step=1))
        session.run(weight.assign(0))
        saver.restore(session, f"{HOME}/{name}/model-1")
        print(session.run(weight), tf.train.load_variable(f"{HOME}/{name}", "weight"))
    by_object = tf.train.Checkpoint(weight=weight)  # In a graph, it feeds the path to a constant.
    gfile.makedirs(f"{HOME}/objects")
    print(by_object.write(f"{HOME}/objects/model", session))
    print(tf.train.load_variable(f"{HOME}/objects/model", "weight/.ATTRIBUTES/VARIABLE_VALUE"))
    with tf.summary.FileWriter(f"{HOME}/plain", filename_suffix=WORD):
        print(len(gfile.glob(f"{HOME}/plain/events.*")))
    if gfile.exists(f"{HOME}/export"):
        gfile.rmtree(f"{HOME}/export")
    tf.saved_model.simple_save(session, f"{HOME}/export", {"x": weight}, {"y": weight + 1})
    with tf.Session(graph=tf.Graph()) as server:
        tf.saved_model.load(server, ["serve"], f"{HOME}/export")
        print(server.run(tf.global_variables()))


def eagerly():
    module = tf.train.Checkpoint(weight=tf.Variable(VALUE, use_resource=True))
    module.write(f"{HOME}/plain/object")
    tf.saved_model.save(module, f"{HOME}/module")
    module.weight.assign(0)
    module.restore(f"{HOME}/plain/object")
    print(module.weight.numpy(), tf.saved_model.load_v2(f"{HOME}/module").weight.numpy())


tf.enable_eager_execution()
if WORD == "list":
    for parent, _, names in sorted(gfile.walk(HOME)):
        for name in sorted(names):
            with gfile.GFile(os.path.join(parent, name), "rb") as file:
                print(parent, name, hashlib.sha256(file.read()).hexdigest())
else:
    files()
    for work in (ops, models):
        with tf.Session(graph=tf.Graph()) as session:
            work(session)
    eagerly()
