//! Where `include`, `input`, `output` and `:file` find their files.

use std::fs::{self, OpenOptions};
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};

use crate::error::{Error, Result};
use crate::limits::MAX_TEXT_BYTES;

/// Which files a program may use.
#[derive(Clone, Debug, Default)]
pub enum Files {
    /// None: a command that names a file is refused.
    #[default]
    Refused,
    /// Those in this directory, where relative paths start. No path or link may lead out of it.
    Within(PathBuf),
    /// Any, as egglog finds them: from the working directory, or for `input` and `output` from `facts`.
    Anywhere {
        /// egglog's `-F`. If it is empty, the working directory.
        facts: PathBuf,
    },
}

/// What a file is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// `input` reads it, or `output` appends to it.
    Facts,
    /// `include` reads it, or a `:file` option replaces it.
    Other,
}

impl Files {
    pub(crate) fn read(&self, name: &str, purpose: Purpose) -> Result<String> {
        let path = self.resolve(name, purpose)?;
        let fail = |cause: &dyn std::fmt::Display| failure("read", &path, cause);
        let mut bytes = Vec::new();
        let file = fs::File::open(&path).map_err(|error| fail(&error))?;
        file.take(MAX_TEXT_BYTES as u64 + 1)
            .read_to_end(&mut bytes)
            .map_err(|error| fail(&error))?;
        if bytes.len() > MAX_TEXT_BYTES {
            return Err(fail(&format!("it has over {MAX_TEXT_BYTES} bytes")));
        }
        String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = 1 + valid.iter().filter(|&&byte| byte == b'\n').count();
            fail(&format!("line {line} is not UTF-8; save the file in that encoding"))
        })
    }

    pub(crate) fn write(&self, name: &str, purpose: Purpose, text: &str) -> Result<()> {
        let (path, appends) = (self.resolve(name, purpose)?, purpose == Purpose::Facts);
        let file = OpenOptions::new()
            .create(true)
            .write(true)
            .append(appends)
            .truncate(!appends)
            .open(&path);
        let written = file.and_then(|mut file| file.write_all(text.as_bytes()));
        written.map_err(|error| failure("write", &path, &error))
    }

    fn resolve(&self, name: &str, purpose: Purpose) -> Result<PathBuf> {
        let directory = match self {
            Self::Refused => {
                let message =
                    format!("can't use the file `{name}`: the program was given no directory");
                return Err(Error::input(message));
            }
            Self::Anywhere { facts } if purpose == Purpose::Facts => return Ok(facts.join(name)),
            Self::Anywhere { .. } => return Ok(name.into()),
            Self::Within(directory) => directory,
        };
        let root = directory.canonicalize().map_err(|error| failure("use", directory, &error))?;
        let path = root.join(name);
        match real_path(&path) {
            Ok(real) if real.starts_with(&root) => Ok(real),
            // Why a path outside failed would tell a program what exists there.
            Err(error)
                if Path::new(name)
                    .components()
                    .all(|part| matches!(part, Component::Normal(_))) =>
            {
                Err(failure("find", &path, &error))
            }
            _ => Err(Error::input(format!("the file `{name}` is outside the program's directory"))),
        }
    }
}

/// A path without links or `..`. Its file need not exist yet, but a link must lead somewhere.
fn real_path(path: &Path) -> io::Result<PathBuf> {
    match (path.symlink_metadata(), path.parent(), path.file_name()) {
        (Err(_), Some(parent), Some(name)) => Ok(parent.canonicalize()?.join(name)),
        _ => path.canonicalize(),
    }
}

fn failure(verb: &str, path: &Path, cause: &dyn std::fmt::Display) -> Error {
    Error::input(format!("can't {verb} `{}`: {cause}", path.display())).catchable()
}
