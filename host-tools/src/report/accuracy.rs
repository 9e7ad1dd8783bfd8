//! How the model scores on examples.

use std::fmt::{self, Formatter};

use super::{Text, share};
use crate::base::progress::count;
use crate::data::score::{Classification, Detection, Evaluation, Figures, Regression};

/// Of more classes than this, only those with the lowest recall are listed.
const CLASSES_SHOWN: usize = 20;

pub fn write(f: &mut Formatter<'_>, evaluation: Option<&Evaluation>) -> fmt::Result {
    writeln!(f, "<h2>Accuracy</h2>")?;
    let Some(Evaluation { split, total, figures }) = evaluation else {
        return writeln!(
            f,
            "<p>Not measured. Give <code>tazzina report</code> examples with <code>--data</code>."
        );
    };
    write!(f, "<p>On {} examples of the split {}, ", count(*total), Text(split))?;
    match figures {
        Figures::Classify(figures) => classes(f, figures),
        Figures::Regress(Regression { mae, rmse, .. }) => writeln!(
            f,
            "the mean absolute error is <b>{}</b> and the root mean square error <b>{}</b>.",
            *mae as f32, *rmse as f32
        ),
        Figures::Anomaly(Detection { auc, threshold, f1, .. }) => writeln!(
            f,
            "the area under the ROC curve is <b>{auc:.4}</b>. A threshold of {} gives an F1 of {f1:.3}.",
            *threshold as f32
        ),
    }
}

fn classes(f: &mut Formatter<'_>, figures: &Classification) -> fmt::Result {
    let percent = 100.0 * figures.accuracy;
    writeln!(f, "<b>{percent:.2}%</b> are right, and the macro F1 is {:.4}.", figures.macro_f1)?;
    let mut classes = Vec::from_iter(figures.per_class.iter().filter(|it| it.support > 0));
    if classes.len() > CLASSES_SHOWN {
        writeln!(f, "These are the {CLASSES_SHOWN} classes with the lowest recall.")?;
        classes.sort_by(|a, b| a.recall.total_cmp(&b.recall));
    }
    writeln!(
        f,
        "<div class=scroll><table>\n\
         <tr><th>class<th class=n>examples<th class=n>precision<th class=n>recall<th>"
    )?;
    for class in classes.into_iter().take(CLASSES_SHOWN) {
        let right = (class.recall * class.support as f64).round() as usize;
        writeln!(
            f,
            "<tr><td class=name>{}<td class=n>{}<td class=n>{:.1}%{}",
            Text(&class.name),
            count(class.support),
            100.0 * class.precision,
            share(right, class.support)
        )?;
    }
    writeln!(f, "</table></div>")
}
