//! `audit branches`: a room's branches, drawn as a tree.

use std::path::PathBuf;

use roomlog_audit::history::{self, BranchInfo};

use super::source;
use super::text::printable_lines;
use crate::cli::context::Context;
use crate::cli::examples::example;

#[derive(Debug, clap::Args)]
#[command(after_help = example("audit branches friday"))]
pub(super) struct Branches {
    /// The room's name
    room: String,
}

impl Branches {
    pub async fn run(self, context: &Context, archives: &[PathBuf]) -> anyhow::Result<()> {
        let store = source::open(context, archives).await?;
        let branches = history::branches(store, &self.room).await?;

        if context.out.json {
            context.out.list(&branches, "")?;
        } else {
            context.out.say(draw(&branches))?;
        }
        Ok(())
    }
}

/// A branch that is yet to be drawn.
struct Node {
    index: usize,
    column: usize,
    /// Whether it leaves its parent's column.
    forks: bool,
}

/// The child with the most descendants stays in its parent's column, so the tree's width is
/// logarithmic at worst.
fn draw(branches: &[BranchInfo]) -> String {
    // Children come after their parents, so going backwards counts each subtree before its parent.
    let mut children = vec![Vec::new(); branches.len()];
    let mut subtree_sizes = vec![1_usize; branches.len()];
    for (index, branch) in branches.iter().enumerate().rev() {
        if let Some(parent) = branch.parent {
            let parent_index = parent.branch as usize - 1;
            subtree_sizes[parent_index] += subtree_sizes[index];
            children[parent_index].push(index);
        }
    }

    let mut lines = Vec::new();
    let mut stack = vec![Node {
        index: 0,
        column: 0,
        forks: false,
    }];
    while let Some(node) = stack.pop() {
        let rails = if node.forks {
            "│ ".repeat(node.column - 1) + "├─"
        } else {
            "│ ".repeat(node.column)
        };
        lines.push(rails + &label(&branches[node.index]));

        let children = &children[node.index];
        let largest = children
            .iter()
            .max_by_key(|&&child| (subtree_sizes[child], child));
        let Some(&trunk) = largest else { continue };

        // The trunk goes on the stack first, to be drawn last.
        stack.push(Node {
            index: trunk,
            column: node.column,
            forks: false,
        });
        for &child in children {
            if child != trunk {
                stack.push(Node {
                    index: child,
                    column: node.column + 1,
                    forks: true,
                });
            }
        }
    }
    printable_lines(&lines)
}

fn label(info: &BranchInfo) -> String {
    let BranchInfo { branch, head, .. } = info;
    let mut label = if info.current {
        format!("● branch {branch} (current), head {head}")
    } else {
        format!("○ branch {branch}, head {head}")
    };

    if let Some(parent) = info.parent
        && let Some(actor) = &info.actor
        && let Some(time) = info.time
    {
        label += &format!(", from {parent} by {actor} at {time}");
    }
    if let Some(reason) = &info.reason {
        label += &format!(": {reason}");
    }
    label
}
