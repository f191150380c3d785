"""Compiles each prompt template once per process. Every test has a home of its own, and would compile them anew."""

from jinja2.sandbox import SandboxedEnvironment

from ralph.store.prompts import Prompts, packaged_prompts


def compile_once():
    compiled, compile_anew = {}, SandboxedEnvironment.compile

    def compile_or_reuse(environment, *source_and_names):
        if source_and_names not in compiled:
            compiled[source_and_names] = compile_anew(environment, *source_and_names)
        return compiled[source_and_names]

    SandboxedEnvironment.compile = compile_or_reuse
    for path in packaged_prompts().glob("*/*.md"):
        Prompts(packaged_prompts().parent, path.parent.name)._jinja.get_template(path.name)
