//! Resource variables and variable tensors, which become the graph's state.

use std::collections::{HashMap, HashSet};

use super::fields::var_handle;
use super::schema::{Declared, Model, Operation};
use crate::Result;
use crate::import::common::Builder;
use crate::ir::ValueId;

/// What identifies a variable in its model.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Variable {
    Resource { container: String, name: String },
    Tensor(i64),
}

#[derive(Default)]
pub struct Variables {
    /// The resources that the main subgraph assigns to. Any other is a constant.
    changing: HashSet<Variable>,
    /// The constants that CALL_ONCE has assigned.
    initial: HashMap<Variable, ValueId>,
    /// The state of those that were read before they were assigned.
    kept: HashMap<Variable, ValueId>,
    current: HashMap<Variable, ValueId>,
    /// Whether CALL_ONCE's subgraph is being read.
    pub is_initialising: bool,
}

impl Model<'_> {
    /// The variable whose handle is the operation's first input.
    pub fn variable_behind(&self, operation: &Operation<'_>) -> Result<Variable> {
        let Some(options) = operation.inputs.first().and_then(|handle| self.handles.get(handle))
        else {
            refuse!(
                "{} takes a variable that no VAR_HANDLE of its subgraph names", operation.operator;
                "read and assign variables outside loops and branches"
            );
        };
        let (container, name) =
            (options.name(var_handle::CONTAINER)?, options.name(var_handle::SHARED_NAME)?);
        Ok(Variable::Resource { container, name })
    }

    pub fn variable_assigned_by(&self, operation: &Operation<'_>) -> Result<Option<Variable>> {
        let is_assignment = operation.operator == "ASSIGN_VARIABLE";
        is_assignment.then(|| self.variable_behind(operation)).transpose()
    }
}

impl Variables {
    pub fn of(main: &Model<'_>) -> Result<Self> {
        let assigned = main.operations.iter().map(|it| main.variable_assigned_by(it).transpose());
        Ok(Self { changing: assigned.flatten().collect::<Result<_>>()?, ..Self::default() })
    }

    /// The variable's value at this point of a run, as a tensor `declared`.
    pub fn read(
        &mut self,
        builder: &mut Builder,
        variable: &Variable,
        (name, declared): (&str, &Declared<'_>),
    ) -> Result<ValueId> {
        let (shape, encoding) = (declared.shape, declared.encoding()?);
        let initial = self.initial.get(variable).copied();
        let is_constant = self.is_initialising || !self.changes(variable);
        let value = match (self.current.get(variable), initial) {
            (Some(&current), _) => current,
            (None, Some(initial)) if is_constant => initial,
            _ if self.is_initialising => refuse!("{name:?} is read before it has a value"),
            _ => {
                let initial = initial.map(|it| builder.reinterpret(it, shape, encoding));
                let (before, value) = builder.state(name, shape, encoding, initial.transpose()?)?;
                self.kept.insert(variable.clone(), before);
                self.current.insert(variable.clone(), value);
                value
            }
        };
        builder.reinterpret(value, shape, encoding)
    }

    pub fn assign(
        &mut self,
        builder: &mut Builder,
        variable: Variable,
        value: ValueId,
    ) -> Result<()> {
        if self.is_initialising {
            if !builder.is_constant(value) {
                refuse!("a variable's first value must be a constant");
            }
            self.initial.insert(variable, value);
            return Ok(());
        }
        if let Some(&before) = self.kept.get(&variable) {
            builder.update(before, value)?;
        }
        self.current.insert(variable, value);
        Ok(())
    }

    /// Its value, if this run has read or assigned it.
    pub fn current(&self, variable: &Variable) -> Option<ValueId> {
        self.current.get(variable).copied()
    }

    pub fn changes(&self, variable: &Variable) -> bool {
        matches!(variable, Variable::Tensor(_)) || self.changing.contains(variable)
    }

    pub fn are_in_use(&self) -> bool {
        !self.current.is_empty()
    }
}
