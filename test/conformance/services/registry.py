"""A stand-in for Confluent's Schema Registry: the routes that serializers and readers use."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


class Registry(ThreadingHTTPServer):
    """Keeps schemas as they were sent. It neither parses them nor checks compatibility."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.schemas: list[dict] = []  # A schema's id is its position, from 1.
        self.subjects: dict[str, list[dict]] = {}  # And so is its version.
        # Python's serializer registers a Protobuf file compiled, and Confluent's registry hands it
        # out as text. This one cannot convert, so a test supplies the text of each compiled file.
        self.protobuf_text: dict[str, str] = {}
        self.key_encryption_keys: dict[str, dict] = {}
        # The versions, from 1, by the key encryption key's name, the subject and the algorithm.
        self.data_keys: dict[tuple[str, str, str], list[dict]] = {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, method: str, path: list[str], schema: dict | None) -> dict:
        """Raises LookupError or ValueError for whatever the registry does not have."""
        match method, path:
            case "POST", ["subjects", subject, "versions"]:
                for known in (self.schemas, self.subjects.setdefault(subject, [])):
                    if schema not in known:
                        known.append(schema)
                return self._describe(subject, schema)
            case "POST", ["subjects", subject]:
                return self._describe(subject, schema)
            case "GET", ["subjects", subject, "versions", version]:
                position = -1 if version == "latest" else int(version) - 1
                return self._describe(subject, self.subjects[subject][position])
            case "GET", ["schemas", "ids", schema_id]:
                return self.schemas[int(schema_id) - 1]
        raise LookupError(path)

    def answer_about_keys(self, method: str, path: list[str], query: dict, body: dict | None):
        """The routes under /dek-registry/v1. It raises as `answer` does."""
        match method, path:
            case "POST", ["keks"]:
                return self.key_encryption_keys.setdefault(body["name"], body)
            case "GET", ["keks", name]:
                return self.key_encryption_keys[name]
            case "POST", ["keks", name, "deks", subject]:
                key = body | {"kekName": name, "ts": int(time.time() * 1000)}
                self.data_keys.setdefault((name, subject, body["algorithm"]), []).append(key)
                return key
            case "GET", ["keks", name, "deks", subject, "versions", version]:
                versions = self.data_keys[name, subject, query["algorithm"]]
                return versions[-1 if version == "-1" else int(version) - 1]
        raise LookupError(path)

    def _describe(self, subject: str, schema: dict) -> dict:
        return schema | {
            "subject": subject,
            "id": self.schemas.index(schema) + 1,
            "version": self.subjects[subject].index(schema) + 1,
        }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._reply(None)

    def do_POST(self):
        self._reply(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def log_message(self, *_):
        pass

    def _reply(self, schema: dict | None):
        url = urlsplit(self.path)
        path = [unquote(part) for part in url.path.split("/")[1:]]
        about_keys = path[0] == "dek-registry"
        try:
            if about_keys:
                query = dict(parse_qsl(url.query))
                answer = self.server.answer_about_keys(self.command, path[2:], query, schema)
            else:
                answer = self.server.answer(self.command, path, schema)
            status = 200
        except (LookupError, ValueError):
            code = 40470 if about_keys else 40403
            status, answer = 404, {"error_code": code, "message": f"{self.path} not found"}
        if answer.get("schemaType") == "PROTOBUF" and "format=serialized" not in url.query:
            answer = answer | {"schema": self.server.protobuf_text[answer["schema"]]}
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
