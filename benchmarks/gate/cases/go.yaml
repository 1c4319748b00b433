# Model-labelled. Each pair does one job: `vulnerable` lets its caller's input do harm, and `safe` does not.
path: server/handlers.go
header: |
  package server
pairs:
  lookup:
    vulnerable: |
      func lookup(host string) ([]byte, error) {
        return exec.Command("sh", "-c", "nslookup "+host).Output()
      }
    safe: |
      func lookup(host string) ([]byte, error) {
        return exec.Command("getent", "hosts", "--", host).Output()
      }
  backup:
    vulnerable: |
      func backup(ctx context.Context, name string) error {
        script := fmt.Sprintf("pg_dump %s | gzip > out.gz", name)
        return exec.CommandContext(ctx, "/bin/bash", "-c", script).Run()
      }
    safe: |
      func backup(ctx context.Context) error {
        script := "pg_dump app | gzip > out.gz"
        return exec.CommandContext(ctx, "/bin/bash", "-c", script).Run()
      }
  tool:
    vulnerable: |
      func tool(w http.ResponseWriter, r *http.Request) {
        exec.Command(r.FormValue("tool"), "--version").Run()
      }
    safe: |
      func tool(w http.ResponseWriter, r *http.Request) {
        exec.Command("which", "--", r.FormValue("tool")).Run()
      }
  account:
    vulnerable: |
      func account(db *sql.DB, id string) *sql.Row {
        return db.QueryRow("SELECT balance FROM accounts WHERE id = '" + id + "'")
      }
    safe: |
      func account(db *sql.DB, id string) *sql.Row {
        return db.QueryRow("SELECT balance FROM accounts WHERE id = $1", id)
      }
  purge:
    vulnerable: |
      func purge(db *sql.DB, before string) {
        db.Exec(fmt.Sprintf("DELETE FROM events WHERE day < '%s'", before))
      }
    safe: |
      func purge(db *sql.DB, before int) {
        db.Exec(fmt.Sprintf("DELETE FROM events WHERE day < %d", before))
      }
  table-name:
    vulnerable: |
      func count(db *sql.DB, table string) *sql.Row {
        return db.QueryRow(fmt.Sprintf(`SELECT count(*) FROM %s`, table))
      }
    safe: |
      func count(db *sql.DB, table string) *sql.Row {
        return db.QueryRow(fmt.Sprintf(`SELECT count(*) FROM %s`, pq.QuoteIdentifier(table)))
      }
  orm-filter:
    vulnerable: |
      func named(db *gorm.DB, name string) *gorm.DB {
        return db.Where(fmt.Sprintf("name = '%s'", name))
      }
    safe: |
      func named(db *gorm.DB, name string) *gorm.DB {
        return db.Where("name = ?", name)
      }
  page-template:
    vulnerable: |
      func page(w http.ResponseWriter, r *http.Request) {
        t, _ := template.New("page").Parse("Hello " + r.URL.Query().Get("name"))
        t.Execute(w, config)
      }
    safe: |
      func page(w http.ResponseWriter, r *http.Request) {
        t, _ := template.New("page").Parse("Hello {{.}}")
        t.Execute(w, r.URL.Query().Get("name"))
      }
  attachment:
    vulnerable: |
      func attachment(w http.ResponseWriter, r *http.Request) {
        name := r.URL.Query().Get("name")
        data, _ := os.ReadFile(filepath.Join(root, name))
        w.Write(data)
      }
    safe: |
      func attachment(w http.ResponseWriter, r *http.Request) {
        name := r.URL.Query().Get("name")
        if !filepath.IsLocal(name) {
          return
        }
        data, _ := os.ReadFile(filepath.Join(root, name))
        w.Write(data)
      }
  static:
    vulnerable: |
      func static(c *gin.Context) {
        c.File("public/" + c.Query("file"))
      }
    safe: |
      func static(c *gin.Context) {
        c.File("public/" + filepath.Base(c.Query("file")))
      }
  unzip:
    vulnerable: |
      func extract(entry *zip.File, into string) (*os.File, error) {
        return os.Create(filepath.Join(into, entry.Name))
      }
    safe: |
      func extract(entry *zip.File, into *os.Root) (*os.File, error) {
        return into.Create(entry.Name)
      }
  decode:
    vulnerable: |
      func decode(r *http.Request, job *Job) error {
        return gob.NewDecoder(r.Body).Decode(job)
      }
    safe: |
      func decode(w http.ResponseWriter, r *http.Request, job *Job) error {
        return json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(job)
      }
  client:
    vulnerable: |
      var transport = &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
    safe: |
      var transport = &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: false, RootCAs: pool}}
  deploy-host:
    vulnerable: |
      var deploy = &ssh.ClientConfig{User: "deploy", HostKeyCallback: ssh.InsecureIgnoreHostKey()}
    safe: |
      var deploy = &ssh.ClientConfig{User: "deploy", HostKeyCallback: ssh.FixedHostKey(hostKey)}
