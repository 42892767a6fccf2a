//! Turns a symptom into a finding: it is tried again, traced to its cause, and shrunk.
//!
//! The ledger is written after each of these steps, since the budget may end at any moment.

use std::time::Duration;

use mcp_testkit_core::findings::{Finding, Severity, Subject};
use serde_json::Value;

use super::replay::{SETTLE, Showing, Sign, Waits};
use super::{link::Sent, memory, request::Request, rules, server::Server, trial::Trial};
use crate::error::Error;

impl Server {
    /// Sends `request`, and has every [`CallCheck`](super::CallCheck) judge what comes of it. After
    /// a crash or a hang the server is started again.
    ///
    /// # Errors
    ///
    /// If the server cannot be reached any more.
    pub async fn send(&mut self, request: Request) -> Result<Trial, Error> {
        let trial = self.link.send(&request, self.patience(&request)).await?;
        self.examine(&request, &trial, None).await?;
        Ok(trial)
    }

    /// Investigates each new symptom of `trial`. Its request was the last one, unless the `history`
    /// up to it is given.
    pub(super) async fn examine(
        &mut self,
        request: &Request,
        trial: &Trial,
        history: Option<Vec<Sent>>,
    ) -> Result<(), Error> {
        self.learn(trial);
        for found in memory::values_in(trial) {
            self.note_secrets(&found.place.0, &found.value);
        }
        let mut symptoms = self.symptoms(trial);
        symptoms.retain(|symptom| self.is_new(symptom, request));
        let mut earlier = Vec::new();
        if !symptoms.is_empty() {
            let history = history.unwrap_or_else(|| self.link.history());
            earlier.extend(history.into_iter().map(|sent| sent.request));
            earlier.pop();
        }
        if trial.is_unanswered() {
            self.link.disconnect().await;
        }
        for symptom in symptoms {
            if self.is_new(&symptom, request) {
                let seen = Showing {
                    request: request.clone(),
                    trial: trial.clone(),
                };
                Box::pin(self.investigate(symptom, seen, &earlier)).await?;
            }
        }
        Ok(())
    }

    fn is_new(&mut self, symptom: &Finding, request: &Request) -> bool {
        let is_known = self.ledger.knows(symptom, request.breach());
        if is_known && let Some(breach) = request.breach() {
            self.ledger.add_breach(symptom, breach);
        }
        !is_known
    }

    async fn investigate(
        &mut self,
        symptom: Finding,
        seen: Showing,
        earlier: &[Request],
    ) -> Result<(), Error> {
        self.show_progress(format_args!("{}: {}", symptom.subject(), symptom.rule()));
        let entry = self.ledger.open(&symptom, seen.request.breach());
        let unconfirmed = self.unconfirmed(symptom.clone(), &seen);
        self.ledger.write(entry, unconfirmed);

        let outcome = self.confirm(entry, &symptom, &seen, earlier).await;
        if outcome.is_err() && self.link.is_lost() && seen.trial.is_unanswered() {
            // A request that reached no server shows that the one before it was the last.
            let is_unsent = seen.trial.error().is_some_and(Error::is_unsent);
            let last = earlier
                .last()
                .filter(|_| is_unsent)
                .unwrap_or(&seen.request);
            let finding = symptom
                .about(last.subject().clone())
                .with_severity(Severity::Error)
                .with_details("The server has not answered since, so this was not tried again.");
            self.ledger
                .write(entry, self.with_reproduction(finding, last, &[]));
        }
        outcome
    }

    /// What is reported if the symptom does not come again.
    fn unconfirmed(&self, symptom: Finding, seen: &Showing) -> Finding {
        let has_exited = seen
            .trial
            .process()
            .is_some_and(|it| it.exit_status().is_some());
        // These may be the fault of a busy machine, of the network or of another service.
        let may_be_chance = [rules::HANG, rules::INTERNAL_ERROR].contains(&symptom.rule())
            || (symptom.rule() == rules::CRASH && !has_exited);
        let mut finding =
            symptom.with_details("This was seen once, and no second try has shown it.");
        if may_be_chance {
            finding = finding.with_severity(Severity::Warning);
        }
        if may_be_of_another_request(&finding, &seen.trial) {
            let command = self
                .setup
                .command_line
                .check([seen.request.subject()], self.setup.pinned_revision);
            let during = format!("It came during a request to {}.", seen.request.subject());
            return finding
                .about(Subject::Server)
                .with_details(during)
                .with_reproduce(command);
        }
        self.with_reproduction(finding, &seen.request, &seen.trial.prerequisites)
    }

    async fn confirm(
        &mut self,
        entry: usize,
        symptom: &Finding,
        seen: &Showing,
        earlier: &[Request],
    ) -> Result<(), Error> {
        let sign = Sign::Like(Box::new(symptom.clone()));
        let is_hang = symptom.rule() == rules::HANG;
        let quick = Waits {
            patience: if is_hang {
                self.short_patience(seen.request.subject())
            } else {
                self.patience(&seen.request)
            },
            settle: Duration::ZERO,
        };
        if let Some(again) = self.replay(&[], &seen.request, &sign, quick).await? {
            // A hang is reported with the whole time that it was waited for.
            self.write(entry, &sign, if is_hang { seen } else { &again }, &[]);
            if self.shrink_and_write(entry, &sign, again, quick).await? {
                return Ok(());
            }
        }
        if symptom.is_error() && (is_hang || !self.link.is_lost()) {
            self.trace(entry, symptom, seen, earlier).await?;
        }
        Ok(())
    }

    /// Shrinks what `showing` shows. Gives whether it also shows on a new connection.
    async fn shrink_and_write(
        &mut self,
        entry: usize,
        sign: &Sign,
        showing: Showing,
        waits: Waits,
    ) -> Result<bool, Error> {
        let smallest = self.shrink(&showing.request, sign, waits).await?;
        let Some(symptom) = self.symptom_in(&showing.trial, sign) else {
            return Ok(false);
        };
        if !symptom.is_error() {
            self.write(entry, sign, smallest.as_ref().unwrap_or(&showing), &[]);
            return Ok(true);
        }
        if may_be_of_another_request(&symptom, &showing.trial)
            && self.comes_unasked(entry, sign, waits).await?
        {
            return Ok(true);
        }
        if let Some(smallest) = smallest {
            // A smaller input may be only slow, so it gets the whole time.
            let patience = self.link.timeout();
            self.link.disconnect().await;
            if let Some(fresh) = self
                .replay(&[], &smallest.request, sign, Waits { patience, ..waits })
                .await?
            {
                self.write(entry, sign, &fresh, &[]);
                return Ok(true);
            }
        }
        // After a crash or a hang, the second try was on a new connection already.
        if showing.trial.is_unanswered() {
            return Ok(true);
        }
        self.link.disconnect().await;
        Ok(self
            .replay(&[], &showing.request, sign, waits)
            .await?
            .is_some())
    }

    /// Whether a new server shows `sign` while it is sent nothing. That is then the server's finding.
    async fn comes_unasked(
        &mut self,
        entry: usize,
        sign: &Sign,
        waits: Waits,
    ) -> Result<bool, Error> {
        // A crash that came at once, twice, is no matter of chance.
        if waits.settle.is_zero() && matches!(sign, Sign::Like(it) if it.rule() == rules::CRASH) {
            return Ok(false);
        }
        self.link.disconnect().await;
        self.link.client().await?;
        let mut idle = Trial::new(Request::new("ping", Value::Null), Ok(Value::Null));
        self.link.watch(&mut idle, Duration::ZERO).await;
        idle.deviations.clear();
        self.link.watch(&mut idle, SETTLE).await;
        let Some(finding) = self.symptom_in(&idle, sign) else {
            return Ok(false);
        };
        for deviation in idle
            .deviations()
            .iter()
            .filter(|it| it.rule() == finding.rule())
        {
            self.link
                .mark_ambient(deviation.rule(), finding.cause().to_owned());
        }
        let command = self
            .setup
            .command_line
            .check([], self.setup.pinned_revision);
        self.ledger.write(entry, finding.with_reproduce(command));
        self.link.disconnect().await;
        Ok(true)
    }

    /// Looks among the `earlier` requests for the cause of a symptom that does not show alone.
    async fn trace(
        &mut self,
        entry: usize,
        symptom: &Finding,
        seen: &Showing,
        earlier: &[Request],
    ) -> Result<(), Error> {
        let sign = Sign::Like(Box::new(symptom.clone()));
        let Some((mut chain, trial)) = self.find_chain(earlier, &seen.request, &sign).await? else {
            return Ok(());
        };
        let waits = self.slow_waits(&seen.request, &sign);
        // One request may be enough, if the symptom follows its answer after a moment.
        if chain.len() <= 1 {
            let suspect = chain.first().unwrap_or(&seen.request);
            self.link.disconnect().await;
            if let Some(alone) = self.replay(&[], suspect, &sign, waits).await? {
                // The first try of a hang has had the whole time, and this one only a part.
                self.write(entry, &sign, &alone, &[]);
                self.shrink_and_write(entry, &sign, alone, waits).await?;
                return Ok(());
            }
        }
        let failures = [
            rules::CRASH,
            rules::HANG,
            rules::INTERNAL_ERROR,
            rules::STACK_TRACE,
        ];
        if failures.contains(&symptom.rule())
            && !chain.is_empty()
            && self.succeeds_alone(&seen.request).await?
        {
            let how = symptom.message();
            chain = self.shrink_chain(chain, &seen.request, &sign).await?;
            let finding = self.breaks_later_calls(&chain, &seen.request, how);
            self.ledger
                .write(entry, finding.with_details(symptom.details().join("\n")));
        } else {
            let request = seen.request.clone();
            self.write(entry, &sign, &Showing { request, trial }, &chain);
        }
        self.link.disconnect().await;
        Ok(())
    }

    fn write(&mut self, entry: usize, sign: &Sign, showing: &Showing, chain: &[Request]) {
        if let Some(finding) = self.symptom_in(&showing.trial, sign) {
            let finding = finding.about(showing.request.subject().clone());
            let earlier = [&showing.trial.prerequisites, chain].concat();
            let mut finding = self.with_reproduction(finding, &showing.request, &earlier);
            // The command `call` declares no capabilities, and so would not be asked.
            if showing.trial.was_asked() && earlier.is_empty() {
                let line = &self.setup.command_line;
                let command = line.check([showing.request.subject()], self.pinned_revision());
                finding = finding.with_reproduce(command);
            }
            self.ledger.write(entry, finding);
        }
    }
}

/// Whether nothing ties `symptom` to the answer of `trial`, as with a crash or a line of noise.
fn may_be_of_another_request(symptom: &Finding, trial: &Trial) -> bool {
    let mut deviations = trial.deviations().iter();
    symptom.rule() == rules::CRASH
        || deviations.any(|it| it.rule() == symptom.rule() && it.pointer().is_none())
}
