//! What `run` says of a stream's answers.

use serde::Serialize;
use tazzina::model::Port;

use super::answers::{listed, ranking};
use crate::base::progress::{count, printable};
use crate::base::stream::Heard;
use crate::data::Sensor;

#[derive(Serialize)]
pub struct Event<'a> {
    step: u32,
    class: usize,
    label: Option<&'a str>,
    score: f32,
    #[serde(skip_serializing_if = "Option::is_none")]
    seconds: Option<f64>,
}

pub fn events<'a>(heard: &[Heard], sensor: &Sensor, classes: &[&'a str]) -> Vec<Event<'a>> {
    let event = |Heard { answer, .. }: &Heard| {
        let (step, event) = (answer.step, answer.event?);
        let (class, score, label) = (event.class, event.score, classes.get(event.class).copied());
        Some(Event { step, class, label, score, seconds: sensor.seconds(step) })
    };
    heard.iter().filter_map(event).collect()
}

pub fn print_events(events: &[Event], answers: usize, sensor: &Sensor) {
    for &Event { step, class, label, score, .. } in events {
        let name = label.map_or_else(|| format!("class {class}"), |it| printable(it).into_owned());
        say!("{}  {name} {score:.3}", time(step, sensor));
    }
    let plural = |number| if number == 1 { "" } else { "s" };
    let events = events.len();
    say!(
        "{} event{} in {} answer{}",
        count(events),
        plural(events),
        count(answers),
        plural(answers)
    );
}

/// A line for each output of each answer: its best classes, or else its values.
pub fn print_answers(heard: &[Heard], sensor: &Sensor, ports: &[Port], classes: &[&str]) {
    for Heard { answer, outputs } in heard {
        for (output, port) in outputs.iter().zip(ports) {
            let rows = ranking(output, port, classes);
            let values = if rows.is_empty() { listed(output) } else { rows.join("; ") };
            let name =
                if ports.len() > 1 { format!("{}: ", printable(port.name)) } else { String::new() };
            say!("{}  {name}{values}", time(answer.step, sensor));
        }
    }
}

/// When an answer's window ends.
fn time(step: u32, sensor: &Sensor) -> String {
    match sensor.seconds(step) {
        Some(seconds) => format!("{seconds:8.2} s"),
        None => format!("frame {:>6}", sensor.frames_until(step)),
    }
}
