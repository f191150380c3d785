"""Words that tell a command from a sentence. A program that is in no list is still known by its options and paths."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


PROGRAMS = _words("""
    R Rscript ansible-playbook awk bash bats bazel biome black bun bundle bunx cabal cargo cat cd clang cmake cmp
    composer conda coverage ctest curl dart deno diff docker docker-compose dotnet echo egrep elixir env eslint exit
    export false flake8 flutter g++ gcc gem gh git go golangci-lint gradle grep hatch helm java javac jest jq julia just
    kubectl ls lua make meson mix mkdir mocha mvn mypy ninja nix node nox npm npx nx pdm perl php phpunit pip pipenv
    pipx pixi playwright pnpm podman poetry pre-commit prettier printf psql pylint pyright pytest python rails rake rg
    rspec rubocop ruby ruff rustc sbt sed sh shellcheck sleep sqlite sudo swift terraform timeout touch tox true tsc
    turbo uv uvx vitest wc wget xargs xcodebuild yarn zig zsh
""")
"""They may take a few plain words. `test`, `find` and `install` start too many sentences to be among them."""

SUBCOMMANDS = _words("""
    all analyze audit bench build check ci clean clippy compile compose dev docs doctor e2e exec fmt format generate
    get install integration lint list migrate package release run self-test selftest smoke start status test tests
    typecheck unit validate verify version vet
""")

SUBJECTS = _words("""
    ask browse check click compare confirm ensure inspect look open read review run see try use verify view visit
    add create fix implement remove replace return support update
    app build code data docs documentation error errors everything file files log login logs manual n/a none nothing
    ok output page pages readme response result results server smoke tbd tests ui unit user users visual yes
    abrir comprobar controllare ejecutar lancer probar revisar siehe tester ver verificar verificare verifier voir
""")
"""They start a sentence, and are ordinary arguments further on."""

OUTCOMES = _words("exits fails passes succeeds works")
"""They end a remark, even right after an option."""

SENTENCE_WORDS = OUTCOMES | _words("""
    an the this that these those it its they their there we you your each every both any no not nor only still also
    and or but if when whether then than so because while until unless of to in on at by for from with without into
    as after before via under within is are was were be been has have had does do did can cannot could must should
    shall will would may sure etc again now
    accepts appear appears boots builds compiles completes contain contains describes displays documents equals exist
    exists explain explains fail finds finishes gives includes lists loads looks match matches mention mentions opens
    outputs pass prints produces rejects remains renders reports responds returns runs says shows starts stays
    succeed work writes adds allows breaks catches cleans clears creates deletes emits ends generates handles installs
    keeps leaves makes needs raises reads removes resets restores saves sends stops takes throws uses wipes yields
    broken cleanly correct correctly covered created displayed documented empty enough failing faster fine
    gone good green manually passed passing present properly removed shown successful successfully unchanged updated
    visible visually working works
    der die das dass den dem ein eine und oder ist sind wird werden muss soll sollte nicht ohne mit keine alle ob
    zeigt liefert funktioniert erfolgreich manuell durch
    le la les un une des du et ou est sont que qui ne pas sans avec dans sur doit tous passe passent fonctionne affiche
    el los las una del con sin por para se debe todos pasa pasan funciona muestra devuelve existe manualmente
    il lo gli che non senza deve tutti passa passano funziona um uma com sem passam mostra
    het een niet zonder moet werkt slaagt och att inte utan ska fungerar
""")
"""A command has them only in quotes, or as an option's value."""
