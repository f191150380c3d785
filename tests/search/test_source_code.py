"""Where definitions begin and end. In each sample, the lines of the last one named begin with `|`."""

import pytest

from ralph.search.source_code import definitions

SAMPLES = {
    "py Pool.take": '''
class Pool:
|    @retry(times=3)
|    async def take(
|        self,
|    ) -> str:
|        query = """
|def not_code():
|"""
|# a comment at the margin
|        return query

    def give(self): ...
''',
    "py LIMITS": """
import os
|LIMITS = {
|    "a": 1,
|}
other = 2
""",
    "js load": """
const a = 1;
|export const load = async (id) => {
|  const text = `
|}`;
|  return /[{]/.test(text);
|};
/**
 * The next.
 */
function next() {}
""",
    "ts Cart.total": """
export class Cart {
|  private async total<T>(items: T[]): Promise<number> {
|    if (items) {
|      run(items, () => {});
|    }
|  }
  other() {}
}
""",
    "go Server.Close": """
package main

|// Close stops it.
|func (s *Server) Close() error {
|retry:
|\tif failed(s) {
|\t\tgoto retry
|\t}
|}

func other() {}
""",
    "rs Reader.next": """
impl<'a> Iterator for Reader<'a> {
|    #[inline]
|    pub(crate) fn next<T>(&'a mut self) -> Option<T>
|    where
|        T: Copy,
|    {
|        let brace = '{';
|    }
}
""",
    "java Orders.find": """
public class Orders {
    abstract void declared(int a);
|    @Override
|    public Map<String, List<Order>> find(String id,
|            int most)
|            throws IOException {
|        for (Order order : all()) { log("}"); }
|    }
}
""",
    "c parse": """
struct item *parse(char *text);

|static struct item *
|parse(char *text)
|{
|#ifdef DEBUG
|    puts("{");
|#endif
|error:
|    return NULL;
|}
int other;
""",
    "cpp Pool.take": """
|std::vector<int> Pool::take(int n) const {
|  while (empty()) {}
|}
int other;
""",
    "rb Shop.Cart.empty?": """
module Shop
  class Cart
|    def empty?
|      items.each { |item| check(item) }
|    rescue Error
|      true
|    end
  end
end
""",
    "sh deploy": """
set -e
|deploy() {
|  case $1 in
|    a) cat <<END
|text at the margin
|END
|  ;; esac
|}
deploy a
""",
}


@pytest.mark.parametrize("title", SAMPLES)
def test_a_definition_is_found_whole(title):
    suffix, name = title.split()
    lines = SAMPLES[title].splitlines(keepends=True)
    text = "".join(line.removeprefix("|") for line in lines)
    units = definitions(text, suffix)
    (unit,) = [unit for unit in units if unit.name.replace("::", ".").split(".")[-1] == name.split(".")[-1]]
    assert text[unit.start : unit.end] == "".join(line[1:] for line in lines if line.startswith("|"))
    assert ".".join(u.name for u in units if u.start <= unit.head < u.end).replace("::", ".") == name
    assert not {"not_code", "if", "for", "while", "run", "failed", "declared", "check"} & {u.name for u in units}
