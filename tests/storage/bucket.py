"""An in-memory Cloud Storage, for TensorFlow's own client to reach through `https_proxy`.

It answers CONNECT itself and forwards nothing. Run it as a script: it prints its port.
"""

import collections
import datetime
import http.server
import itertools
import json
import re
import ssl
import sys
import urllib.parse

import trustme

Stored = collections.namedtuple("Stored", "data generation updated")

OBJECTS = collections.defaultdict(dict)
LOG = []
GENERATIONS = itertools.count(1)
TLS = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)


def store(bucket, name, data):
    now = datetime.datetime.now(datetime.timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    OBJECTS[bucket][name] = Stored(data, next(GENERATIONS), now)
    LOG.append(["write", name, len(data)])


def listed(objects, prefix="", delimiter="", maxResults=None, **_):
    items, prefixes = [], set()
    for name in sorted(each for each in list(objects) if each.startswith(prefix)):
        if delimiter and delimiter in name[len(prefix) :]:
            prefixes.add(name[: name.index(delimiter, len(prefix)) + 1])
        else:
            items.append({"name": name})
    if maxResults:
        items = items[: int(maxResults)]
    return {"items": items, "prefixes": sorted(prefixes)}


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        self.request = TLS.wrap_socket(self.request, server_side=True)
        self.setup()
        self.close_connection = False

    def do_GET(self):
        if self.path == "/log":
            taken, LOG[:] = LOG[:], []
            return self.answer(200, taken)
        words, query = self.parsed()
        if self.headers["Host"].startswith("storage."):
            return self.download(words[0], "/".join(words[1:]))
        bucket, *rest = words[3:]
        LOG.append(["ask", "/".join(rest), 0])
        if not rest[1:]:
            return self.answer(200, listed(OBJECTS[bucket], **query) if rest else {})
        if not (found := OBJECTS[bucket].get(rest[1])):
            return self.answer(404)
        described = {"size": str(len(found.data)), "generation": str(found.generation)}
        return self.answer(200, described | {"updated": found.updated})

    def download(self, bucket, name):
        if not (found := OBJECTS[bucket].get(name)):
            return self.answer(404)
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        LOG.append(["read", name, len(part := found.data[first : last + 1])])
        return self.answer(206 if part else 416, part)

    def do_POST(self):
        words, _ = self.parsed()
        list(self.body())
        if words[0] == "upload":  # The same address serves as the upload's session.
            return self.answer(200, Location=f"https://{self.headers['Host']}{self.path}")
        _, _, _, bucket, _, name, _, _, target_bucket, _, target = words
        if not (found := OBJECTS[bucket].get(name)):
            return self.answer(404)
        store(target_bucket, target, found.data)
        return self.answer(200, {"done": True})

    def do_PUT(self):
        words, query = self.parsed()
        store(words[4], query["name"], b"".join(self.body()))
        self.answer(200, {})

    def body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            yield self.rfile.read(int(self.headers.get("Content-Length", 0)))
            return
        while size := int(self.rfile.readline(), 16):
            yield self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()

    def do_DELETE(self):
        words, _ = self.parsed()
        self.answer(204 if OBJECTS[words[3]].pop(words[5], None) else 404)

    def parsed(self):
        url = urllib.parse.urlsplit(self.path)
        words = [urllib.parse.unquote(word) for word in url.path.split("/")[1:]]
        return words, dict(urllib.parse.parse_qsl(url.query))

    def answer(self, code, body=b"", **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(code)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    authority = trustme.CA()
    authority.issue_cert("*.googleapis.com").configure_cert(TLS)
    authority.cert_pem.write_to_path(sys.argv[1])
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
