# Model-labelled. Each pair does one job: `vulnerable` lets its caller's input do harm, and `safe` does not.
path: src/service.ts
pairs:
  clone:
    vulnerable: |
      import { execSync } from "node:child_process";
      export function clone(url: string): void {
        execSync(`git clone ${url} /srv/checkout`);
      }
    safe: |
      import { execFileSync } from "node:child_process";
      export function clone(url: string): void {
        execFileSync("git", ["clone", "--", url, "/srv/checkout"]);
      }
  stop-process:
    vulnerable: |
      export const stop = (pid: string) => exec(`kill ${pid}`);
    safe: |
      export const stop = (pid: number) => exec(`kill ${pid}`);
  shell-script:
    vulnerable: |
      export const grep = (word: string) => spawn("/bin/sh", ["-c", `grep ${word} app.log | tail`]);
    safe: |
      export const grep = (word: string) => spawn("/bin/sh", ["-c", 'grep -e "$0" app.log | tail', word]);
  raw-query:
    vulnerable: |
      export const owner = (email: string) =>
        prisma.$queryRawUnsafe<User[]>(`SELECT * FROM "User" WHERE email = '${email}'`);
    safe: |
      export const owner = (email: string) =>
        prisma.$queryRaw<User[]>`SELECT * FROM "User" WHERE email = ${email}`;
  where-clause:
    vulnerable: |
      export const named = (name: string) => users.createQueryBuilder("u").where(`u.name = '${name}'`).getMany();
    safe: |
      export const named = (name: string) => users.createQueryBuilder("u").where("u.name = :name", { name }).getMany();
  insert:
    vulnerable: |
      export async function note<T extends Client>(db: T, text: string) {
        await db.query(`insert into notes (text) values ('${text}')`);
      }
    safe: |
      export function prompt(folder: string): string {
        return `Select a file from ${folder} to insert into the note`;
      }
  expression:
    vulnerable: |
      export const evaluate = (source: string) => <number>eval(source);
    safe: |
      export const evaluate = (source: string) => <number>parser.parse(source).eval();
  user-script:
    vulnerable: |
      import vm from "node:vm";
      export const hook = (code: string) => vm.runInNewContext(code, { console });
    safe: |
      const hooks = new Map<string, () => void>([["flush", flush]]);
      export const hook = (name: string) => hooks.get(name)?.();
  export-file:
    vulnerable: |
      export async function get(req: Request, res: Response) {
        const name = req.query.name as string;
        const target = path.resolve(EXPORTS, name);
        res.send(await fs.promises.readFile(target));
      }
    safe: |
      export async function get(req: Request, res: Response) {
        const name = req.query.name as string;
        const target = path.resolve(EXPORTS, name);
        if (!target.startsWith(EXPORTS + path.sep)) return res.sendStatus(403);
        res.send(await fs.promises.readFile(target));
      }
  controller:
    vulnerable: |
      export class Files {
        @Delete()
        remove(@Query("name") name: string) {
          return unlink(join(UPLOADS, name));
        }
      }
    safe: |
      export class Files {
        @Delete()
        remove(@Query("name") name: string) {
          return unlink(join(UPLOADS, basename(name)));
        }
      }
  state:
    vulnerable: |
      import { unserialize } from "node-serialize";
      export const state = (body: string): State => unserialize(body);
    safe: |
      export const state = (body: string): State => StateSchema.parse(JSON.parse(body));
  database-tls:
    vulnerable: |
      export const pool = new Pool({ host, ssl: { rejectUnauthorized: false } } satisfies PoolConfig);
    safe: |
      export interface Tls { rejectUnauthorized: boolean }
      export const pool = new Pool({ host, ssl: { ca: readFileSync("ca.pem") } } satisfies PoolConfig);
