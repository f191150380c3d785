"""Which values are masked and which files are keys. Every secret here is invented."""

import base64
import json
import os
import random
import re
import textwrap

import pytest

from ralph.system.secrets import holds_only_keys, is_key_file, mask
from ralph.workspace.onefile.draft import MASK

BODY = textwrap.wrap(base64.b64encode(random.Random(1).randbytes(400)).decode(), 64)
BEGIN, END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))
KEY = "\n".join([BEGIN, *BODY, END, ""])
CERTIFICATE = KEY.replace("RSA PRIVATE KEY", "CERTIFICATE")
RANDOM = "q7Zp2LmX9vTb4RkW8sYd3NcF6hJg1AeU5oIx"

# Each secret stands between « and ».
SECRETS = rf"""
cannot reach postgres://app:«made-up-word»@db.invalid/orders
redis://:«hunter2»@cache:6379/0 and amqp://guest:«p@ssw0rd#1»@mq:5672, mail ops@example.com
https://a:«b/c+d==»@registry.invalid/@scope/name
{{"url":"mongodb+srv:\/\/app:«s3cr3t»@cluster.invalid\/db"}}
git clone https://«{RANDOM}»@example.com/a.git
next=postgres%3A%2F%2Fapp%3A«hunter2»%40db
jdbc:oracle:thin:scott/«tiger»@db:1521:orcl
Server=db;User Id=sa;Password=«swordfish»;Encrypt=true
Driver=x;Uid=sa;Pwd=«swordfish»;
AccountName=a;AccountKey=«{RANDOM}+/==»;EndpointSuffix=core
host=db user=app password=«swordfish» dbname=orders
GET /a?user=7&access_token=«a1b2c3d4e5»&page=2 200
GET /maps?key=«{RANDOM}»&q=1
GET /blob?sv=2022&sig=«Zm9v%2Bq7Zp2LmX9v%3D»&se=1
GET /o?X-Amz-Signature=«0f3a9c1be47d20aa0f3a9c1be47d20aa» 403
https://hooks.slack.com/services/T0000/B0000/«{RANDOM}»
Authorization: Bearer «FAKElog0123456789»
authorization: Bearer «made-up-token»
{{"Authorization": "Basic «dXNlcjpwYXNz»"}}
Proxy-Authorization: «{RANDOM}»
X-Api-Key: «3f2b8c1e-9a4d-4e7b-8c21-5d6f7a8b9c0d»
Cookie: theme=dark; sessionid=«a1b2c3d4»; lang=en
Set-Cookie: id=«{RANDOM}»; Path=/; Domain=app1.example.com; HttpOnly
key «sk-ant-{RANDOM}» was refused
«ghp_{RANDOM}», «xoxb-123-{RANDOM}», «sk_live_{RANDOM}», «AKIA{RANDOM[:16].upper()}»
jwt «eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{RANDOM}» expired.
tls.key: «{base64.b64encode(KEY.encode()).decode()}»
checkout_api_key: «sk-live-FAKEconfig0123456789»
  password: «swordfish»
  password: «made-up-word» # rotate
password = «swordfish»
password: «123456»
db.password=«Tr0ub4dor&3»
export DB_PASSWORD=«supersecretpassword»
PGPASSWORD=«swordfish» psql -h db
API_TOKEN=«made-up-word»
STRIPE_KEY=«{RANDOM}»
SECRET_KEY = '«django-insecure-a(b$c)1#x»'
aws_secret_access_key = «wJal/{RANDOM}»
//registry.invalid/:_authToken=«{RANDOM}»
{{"user":"a","password":"«it's \"x\" 1»","port":5432}}
{{"body":"{{\"clientSecret\":\"«swordfish»\"}}"}}
passphrase: "«correct horse battery staple»"
os.environ["API_KEY"] = "«a1b2c3d4e5»"
password: str = "«swordfish»"
'password' => '«swordfish»',
define('DB_PASSWORD', '«hunter22x»');
<password>«swordfish»</password>
<add key="ApiKey" value="«a1b2c3d4e5»"/>
<db user="a" password="«swordfish»"/>
- name: DB_PASSWORD↵  value: «swordfish»
password: |↵  «swordfish»
**Password:** «hunter22x»
The password is «Winter2024!» for now.
machine example.com login a password «hunter22x»
deploy --password «swordfish»
deploy --password «hunter22x» --verbose
deploy --token=«a1b2c3d4e5» --api-key «f6g7h8i9j0»
curl -sS -u admin:«swordfish» https://example.com
mysql -u root -p«swordfish» orders
sshpass -p '«sword fish»' ssh a@b
CREATE USER a IDENTIFIED BY '«swordfish»';
ALTER ROLE a WITH PASSWORD '«swordfish»';
password: «FAKEpassword»
password: «made_up_word»
"token": "«made-up-token»"
api_key = "«made-up-word»"
GET /a?token=«made-up-word» HTTP/1.1
Authorization: Bearer «abcdefghijkl» was refused
Cookie: session=«made-up-word»
10:00 login user=a password: «swordfish» retry=2
user=a, password=«swordfish», host=b
- POSTGRES_PASSWORD=«postgres»
ENV DB_PASSWORD «swordfish»
PASSWORD=${{DB_PASSWORD:-«swordfish»}}
os.getenv("DB_PASSWORD", "«swordfish»")
app:«swordfish»@tcp(db:3306)/orders
["deploy", "--password", "«swordfish»"]
<wsse:Password Type="text">«swordfish»</wsse:Password>
curl -X POST \↵  --user "admin:«swordfish»" https://example.com
docker login -u a -p «swordfish» registry.invalid
redis-cli -h cache -a «swordfish» ping
{{"log":"refused\n«AIza{RANDOM}»"}}
İİİ password=«hunter22x»
""".strip().splitlines()

EVIDENCE = r"""
token = get_token()
connect(user=user, password=password)
password=password
    password = value
self.password = new_password
    password: str
def login(password: Optional[str] = None, token: str = ""):
const token = await auth.getToken();
  password: req.body.password,
api_key = os.environ["API_KEY"]
secret = settings.SECRET_KEY
if password == "": raise Error
max_tokens: 4096
input_tokens=1234567 token_count=12
key: user_id
cache_key=orders:v2:8c21f7a8b9c0d5d6f
idempotency_key: 3f2b8c1e-9a4d-4e7b-8c21-5d6f7a8b9c0d
next_page_token=CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA
commit 3bb4be9a1c0f3a9c1be47d20aa0f3a9c1be47d20 trace_id=4bf92f3577b34da6a3ce929d0e0e4736
password: ${DB_PASSWORD}
DB_PASSWORD=$PASSWORD
PASSWORD=${DB_PASSWORD:-}
token: ${{ secrets.GITHUB_TOKEN }}
password: "{{ vault_password }}"
postgres://app:${PASSWORD}@db/orders postgres://app:****@db postgres://user:password@host
password: <your password>
API_KEY=your-api-key-here
password_file: /run/secrets/db1
secretName: tls-2024-wildcard-01
PWD=/home/app1/src
The password was rotated on Tuesday, and the token expired.
Password: must be at least 8 characters
FATAL: password authentication failed for user "app"
Failed password for root from 10.0.0.1 port 22 ssh2
login failed, password: incorrect
"password": "Enter your password"
password: null
use_password: true
token_expires_at=2024-05-01T10:00:00Z token_ttl=3600s
Unexpected token: '}'
--- PASS: TestLogin2FA (0.00s)
pass: 1234 fail: 0
Send a Bearer token in the Authorization header.
Authorization: Bearer $TOKEN
Authorization: Bearer <token>
Use --password to give it, or --password-file.
  --password PASSWORD  The password
http://localhost:8080/users/a@example.com ssh://git@example.com:22/a.git
https://registry.invalid:5000/app@sha256:0f3a9c1be47d20aa
"jsonwebtoken": "^9.0.2",
task-queue-worker-7d9f8b6c5d-x2x9z disk-usage-2024-05-01-report-final
mysql -u root -P3306 -p orders
docker run -p 8080:80 -u 1000:1000 app
secret=checkout-db-creds not found
existingSecret: db-main
S3_KEY=exports/2024/05/report-01.csv
KMS_KEY=3f2b8c1e-9a4d-4e7b-8c21-5d6f7a8b9c0d
password_encryption = scram-sha-256
error refreshing token: connection-refused
Access denied (using password: YES)
  password: String!
    token: TokenProvider | None = None,
parser.add_argument("--ask-pass", "--key-file", dest="ask")
Cookie: theme=dark; lang=en
if line == "-----BEGIN RSA PRIVATE KEY-----" or line == "-----END RSA PRIVATE KEY-----":
""".strip().splitlines()


@pytest.mark.parametrize("end", ["", "\n", "\r\n"])
def test_each_secret_is_masked_and_nothing_else(end):
    for case in SECRETS:
        case = case.replace("↵", end or "\n") + end
        masked, number = mask(case.replace("«", "").replace("»", ""))
        expected = "".join(part.rpartition("»")[2] + "■" for part in case.split("«"))[:-1]
        assert (MASK.sub("■", masked), number) == (expected, case.count("«"))
        assert mask(masked) == (masked, 0)


def test_a_line_of_a_diff_is_masked_like_the_line_itself():
    lines = [re.sub("[«»]", "", case) for case in (*SECRETS, *EVIDENCE) if "↵" not in case]
    assert [mask(f"+{line}")[0] for line in lines] == [f"+{mask(line)[0]}" for line in lines]
    assert mask("-password = swordfish\n--password swordfish")[1] == 2
    assert mask(textwrap.indent(KEY, "+"))[0] == textwrap.indent(mask(KEY)[0], "+")


def test_code_prose_ids_and_placeholders_stay():
    assert [mask(line)[0] for line in EVIDENCE] == EVIDENCE
    assert mask("\n".join(EVIDENCE) + CERTIFICATE)[1] == 0


@pytest.mark.parametrize(
    "text",
    [
        KEY,
        KEY.replace("\n", "\r\n"),
        KEY.replace("\n", " "),
        json.dumps({"private_key": KEY}),
        json.dumps(json.dumps({"pem": KEY})),
        "tls: |\n" + textwrap.indent(KEY, "  "),
        textwrap.indent(KEY, "2024-05-01T10:00:00Z INFO [loader] "),
        "\n".join(f'  "{line}\\n" +' for line in KEY.splitlines()),
        "\n".join(json.dumps({"log": f"{line}\n", "stream": "stdout"}) for line in KEY.splitlines()),
        KEY.replace(BEGIN, f"{BEGIN}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0F3A\n"),
        KEY[:250],
        KEY[250:],
    ],
    ids=range(12),
)
def test_a_private_key_is_masked_however_it_is_embedded_or_cut(text):
    masked, number = mask(f"loading\n{text}\nthen the handshake failed\n")
    assert number == 1 and not any(line[:8] in masked or line[-8:] in masked for line in BODY)
    assert masked.count("\n") == text.count("\n") + 3
    assert masked.startswith("loading\n") and masked.endswith("\nthen the handshake failed\n")
    assert mask(masked) == (masked, 0)


def test_any_mix_keeps_its_lines_and_needs_no_second_pass():
    draw, cases = random.Random(3), [*(re.sub("[«»↵]", "", case) for case in SECRETS), *EVIDENCE, KEY, BEGIN, END]
    for _ in range(500):
        pieces = (case[: draw.choice([None, draw.randrange(len(case))])] for case in draw.sample(cases, 3))
        text = "".join(piece + draw.choice([" ", "\n", "\r\n", "\r"]) for piece in pieces)
        masked, _ = mask(text)
        assert re.findall("[\r\n]", masked) == re.findall("[\r\n]", text)
        assert mask(masked) == (masked, 0)


def test_colour_codes_do_not_hide_a_secret():
    assert mask("\x1b[36mpassword\x1b[0m=\x1b[35mswordfish\x1b[0m") == ("password=[redacted:password]", 1)


KEY_FILES = {
    **dict.fromkeys([".env", ".env.local", "prod.env", ".envrc", "id_rsa", "id_ed25519_work", ".git-credentials"], "x"),
    **dict.fromkeys(["credentials.json", "site.P12", "kubeconfig", ".kube/config", ".netrc", ".pgpass"], "x"),
    "deploy": KEY,
    "windows.txt": KEY.replace("\n", "\r\n").encode("utf-16"),
    "bundle.crt": CERTIFICATE + KEY,
    "server.der": b"\x30\x82\x04\xbe\x02\x01\x00\x30\x0d",
    "master.key": "0f3a9c1be47d20aa0f3a9c1be47d20aa\n",
    "raw.key": random.Random(2).randbytes(32),
    ".npmrc": f"//registry.invalid/:_authToken={RANDOM}\n",
    "secrets.yaml": "db:\n  password: swordfish\n",
    "project-1a2b.json": json.dumps({"type": "service_account", "private_key": KEY}, indent=2),
    "signing.json": json.dumps({"kty": "EC", "d": RANDOM}),
    "admin.conf": f"apiVersion: v1\nkind: Config\nusers:\n- user:\n    token: {RANDOM}\n",
    "aws": f"[default]\naws_access_key_id = A\naws_secret_access_key = {RANDOM}\n",
    "auth.json": json.dumps({"token": RANDOM}),
    "mongo-keyfile": "\n".join(BODY),
    "db_password.txt": "hunter22x\n",
    "note": f"ghp_{RANDOM}\n",
    "age.txt": f"# created: today\nAGE-SECRET-KEY-1{RANDOM.upper()}\n",
}
OTHER_FILES = {
    ".env.example": "API_KEY=\n",
    "example.env": "API_KEY=\n",
    "id_rsa.pub": f"ssh-rsa AAAA{RANDOM} a@b\n",
    "credentials.py": "def load(): ...\n",
    "jest.env.js": "module.exports = {}\n",
    "ca.pem": CERTIFICATE,
    "public.key": KEY.replace("RSA PRIVATE", "PUBLIC"),
    "de.key": "greeting=Grüß dich\nlogin.password=Kennwort\n",
    **dict.fromkeys(["de/auth.json", "locales/credentials.json"], '{"password": "Kennwort"}'),
    "names.key": "app.title\napp.body\n",
    "talk.key": b"PK\3\4\xff\xfe\x90\x91",
    "web/.npmrc": "save-exact=true\n//registry.invalid/:_authToken=${NPM_TOKEN}\n",
    "k8s/secrets.yaml": "password: ${DB_PASSWORD}\n",
    "test_tls.py": f'import ssl\n\nKEY = """{KEY}"""\n',
    "app.log": f"10:00 loading the key\n{KEY}10:01 the handshake failed\n",
    "VERSION": "3bb4be9a1c0f3a9c1be47d20aa0f3a9c1be47d20\n",
    "empty": "",
}


def test_a_key_file_is_known_by_its_name_or_its_content(tmp_path):
    for name, content in (KEY_FILES | OTHER_FILES).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    assert [name for name in KEY_FILES | OTHER_FILES if is_key_file(tmp_path / name)] == list(KEY_FILES)
    with_settings = {name for name in KEY_FILES if not holds_only_keys(tmp_path / name)}
    assert {".env", ".npmrc", "admin.conf"} <= with_settings and not with_settings & {"deploy", ".pgpass", "master.key"}


def test_only_a_regular_file_is_a_key_file(tmp_path):
    (tmp_path / "deploy").write_text(KEY)
    (tmp_path / "id_rsa").symlink_to("deploy")
    os.mkfifo(tmp_path / ".envrc")
    (tmp_path / ".env").mkdir()
    assert not any(is_key_file(tmp_path / name) for name in ("id_rsa", ".envrc", ".env", "prod.env"))
