use crate::{Result, Session, cql};

impl Session {
    /// Runs the statements of a CQL script in order, and gives their number.
    ///
    /// After each schema change it waits until the nodes agree. It stops at the first error, which names the
    /// statement and its line; the statements before that stay in effect. Nothing runs from a script that cannot be
    /// [split](cql::split).
    ///
    /// ```no_run
    /// # async fn example(session: &ringwire::Session) -> ringwire::Result<()> {
    /// let script = "
    ///     CREATE TABLE IF NOT EXISTS notes (id int PRIMARY KEY, body text);  -- one for each user
    ///     INSERT INTO notes (id, body) VALUES (1, 'semicolons; are fine');";
    /// assert_eq!(session.run_script(script).await?, 2);
    /// # Ok(()) }
    /// ```
    pub async fn run_script(&self, script: &str) -> Result<usize> {
        let statements = cql::split(script)?;
        for (number, statement) in (1..).zip(&statements) {
            let place = || format!("statement {number}, on line {}", statement.line());
            self.run_and_agree(statement.text()).await.map_err(|error| error.context(place()))?;
        }
        Ok(statements.len())
    }

    async fn run_and_agree(&self, statement: &str) -> Result<()> {
        // Nobody reads the rows, so one page is enough.
        if self.execute(statement, ()).unprepared().page().await?.schema_agreed() {
            return Ok(());
        }
        let agreement = self.await_schema_agreement().await;
        agreement.map_err(|error| error.context("it took effect, but the script stops here").applied_if(true))
    }
}
