//! Varies an input as a whole.

use super::texts::tokens;
use super::values::{MAX_STEPS, shared};
use super::varier::Varier;
use crate::function::Role;
use crate::types::UNKNOWN;
use crate::value::{Input, Made, Value};

fn replace_everywhere(value: &mut Value, old: &str, new: &str) {
    if let Value::Text(text) = value {
        *text = tokens(text).into_iter().map(|token| if token == old { new } else { token }).collect();
    }
    value.children_mut().into_iter().for_each(|child| replace_everywhere(child, old, new));
}

impl Varier<'_> {
    /// One edit, or a few.
    pub fn input(&mut self, input: &Input) -> Input {
        let mut new = input.clone();
        for _ in 0..[1, 1, 1, 1, 2, 2, 3, 4][self.random.usize(..8)] {
            let has_arguments = new.call.values().next().is_some();
            let done = match (self.random.u8(..100), &mut new.receiver) {
                (choice, Some(receiver)) if choice < 25 || (choice < 80 && !has_arguments) => {
                    self.value(receiver, &UNKNOWN);
                    continue;
                }
                (87..=91, Some(Value::Made(made))) if made.then.len() < MAX_STEPS => {
                    made.then.push(new.call.clone());
                    continue;
                }
                (80..=83, _) => self.relate_arguments(&mut new),
                (84..=86, _) => self.rename_token(&mut new),
                (92..=99, _) => self.then_another_method(&new).map(|longer| new = longer),
                _ => None,
            };
            done.unwrap_or_else(|| self.call(&mut new.call));
        }
        new
    }

    /// Swaps two arguments, or makes them equal.
    fn relate_arguments(&mut self, input: &mut Input) -> Option<()> {
        let mut values: Vec<&mut Value> = input.receiver.iter_mut().chain(input.call.values_mut()).collect();
        self.random.shuffle(&mut values);
        let one = values.pop()?;
        let other = values.into_iter().find(|other| other.is_same_kind(one))?;
        match self.random.u8(..4) {
            0 if self.catalog.has_entry_markers => *other = shared(one),
            0 | 1 => std::mem::swap(one, other),
            _ => *other = one.clone(),
        }
        Some(())
    }

    /// Edits a word in all arguments alike, so that they still fit each other.
    fn rename_token(&mut self, input: &mut Input) -> Option<()> {
        let texts = input
            .values()
            .flat_map(Value::parts)
            .filter_map(|part| if let Value::Text(text) = part { Some(text) } else { None });
        let old = self.random.choice(texts.flat_map(|text| tokens(text)).collect::<Vec<_>>())?.to_owned();
        let Value::Text(new) = self.scalar(&Value::text(&old), &UNKNOWN)? else { return None };
        input
            .receiver
            .iter_mut()
            .chain(input.call.values_mut())
            .for_each(|value| replace_everywhere(value, &old, &new));
        Some(())
    }

    /// Calls a method afterwards, which may show what the input did to an object's private state.
    pub fn then_another_method(&mut self, input: &Input) -> Option<Input> {
        let function = self.catalog.of_call(&input.call)?;
        let (class, made) = match &input.receiver {
            Some(Value::Made(made)) if made.then.len() < MAX_STEPS => (
                self.class_of(made),
                Made { call: made.call.clone(), then: [&made.then[..], std::slice::from_ref(&input.call)].concat() },
            ),
            None => {
                let mut classes = self.catalog.callable().filter_map(|method| method.owner.as_ref());
                let class = if function.role == Role::Constructor {
                    function.owner.as_ref()
                } else {
                    classes.find(|class| function.makes(class))
                };
                (class?.clone(), Made { call: input.call.clone(), then: Vec::new() })
            }
            Some(_) => return None,
        };
        let step = self.next_step(&made, &class)?;
        Some(Input::of(Some(Value::Made(made.into())), step))
    }
}
