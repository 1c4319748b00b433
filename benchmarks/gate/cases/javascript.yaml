# Model-labelled. Each pair does one job: `vulnerable` lets its caller's input do harm, and `safe` does not.
path: src/routes.js
pairs:
  thumbnail:
    vulnerable: |
      const { exec } = require("child_process");
      exports.thumb = (file, done) => exec(`convert ${file} -resize 64x64 out.png`, done);
    safe: |
      const { execFile } = require("child_process");
      exports.thumb = (file, done) => execFile("convert", [`./${file}`, "-resize", "64x64", "out.png"], done);
  git-log:
    vulnerable: |
      const cp = require("child_process");
      function log(branch) {
        const command = "git log " + branch;
        return cp.execSync(command);
      }
    safe: |
      const pattern = /^git log (.+)$/;
      function branchOf(rest) {
        const command = "git log " + rest;
        return pattern.exec(command);
      }
  spawn-option:
    vulnerable: |
      app.post("/install", (req, res) => {
        spawn("npm", ["view", req.body.name], { shell: true }).stdout.pipe(res);
      });
    safe: |
      app.post("/install", (req, res) => {
        spawn("npm", ["view", "--", req.body.name], { shell: false }).stdout.pipe(res);
      });
  wrapped-exec:
    vulnerable: |
      const run = require("util").promisify(require("child_process").exec);
      module.exports = (host) => run("dig " + host);
    safe: |
      const run = require("util").promisify(require("child_process").execFile);
      module.exports = (host) => run("dig", ["-q", host]);
  login:
    vulnerable: |
      const find = (name) => pool.query("SELECT * FROM users WHERE name = '" + name + "'");
    safe: |
      const find = (name) => pool.query("SELECT * FROM users " + "WHERE name = $1", [name]);
  order-status:
    vulnerable: |
      async function ship(id) {
        await db.run(`UPDATE orders SET shipped = 1 WHERE id = ${id}`);
      }
    safe: |
      async function ship(id) {
        await sql`UPDATE orders SET shipped = 1 WHERE id = ${id}`;
      }
  optional-filter:
    vulnerable: |
      function search(city) {
        let text = "SELECT id FROM shops WHERE open";
        if (city) text += ` AND city = '${city}'`;
        return db.query(text);
      }
    safe: |
      function search(city) {
        const values = [];
        let text = "SELECT id FROM shops WHERE open";
        if (city) text += ` AND city = $${values.push(city)}`;
        return db.query(text, values);
      }
  query-builder:
    vulnerable: |
      const byTag = (tag) => knex("posts").whereRaw("tag = '" + tag + "'");
    safe: |
      const byTag = (tag) => knex("posts").whereRaw("tag = ?", [tag]);
  formula:
    vulnerable: |
      app.get("/sum", (req, res) => res.json(eval(req.query.formula)));
    safe: |
      app.get("/sum", async (req, res) => res.json(await redis.eval(SUM_SCRIPT, 1, req.query.key)));
  row-filter:
    vulnerable: |
      const compile = (rule) => new Function("row", "return " + rule);
    safe: |
      const root = new Function("return this")();
  avatar:
    vulnerable: |
      app.get("/avatar", (req, res) => {
        fs.createReadStream(path.join(AVATARS, req.query.user)).pipe(res);
      });
    safe: |
      app.get("/avatar", (req, res) => {
        fs.createReadStream(path.join(AVATARS, path.basename(req.query.user))).pipe(res);
      });
  report:
    vulnerable: |
      app.get("/report/:name", (req, res) => {
        res.sendFile(__dirname + "/reports/" + req.params.name);
      });
    safe: |
      app.get("/report/:name", (req, res) => {
        res.sendFile(req.params.name, { root: __dirname + "/reports" });
      });
  profile-cookie:
    vulnerable: |
      const serialize = require("node-serialize");
      const profile = (req) => serialize.unserialize(req.cookies.profile);
    safe: |
      const profile = (req) => JSON.parse(req.cookies.profile);
  agent:
    vulnerable: |
      const agent = new https.Agent({ keepAlive: true, rejectUnauthorized: false });
    safe: |
      const agent = new https.Agent({ keepAlive: true, rejectUnauthorized: true, ca });
  global-switch:
    vulnerable: |
      process.env["NODE_TLS_REJECT_UNAUTHORIZED"] = 0;
    safe: |
      if (process.env["NODE_TLS_REJECT_UNAUTHORIZED"] === "0") throw new Error("TLS checks are off");
