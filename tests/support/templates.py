"""Compiles each template once for a test process and the commands that it forks, which would each compile it anew."""

import hashlib
import marshal

from jinja2 import Environment

from ralph.system.files import read_if_there, write_atomic


def compile_once(folder):
    compile_anew = Environment.compile

    def compile_or_reuse(environment, *source_and_names):
        key = repr((type(environment), environment.autoescape, source_and_names))
        path = folder / hashlib.sha256(key.encode()).hexdigest()
        if stored := read_if_there(path):
            return marshal.loads(stored)
        code = compile_anew(environment, *source_and_names)
        write_atomic(path, marshal.dumps(code))
        return code

    Environment.compile = compile_or_reuse
