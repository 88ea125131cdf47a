//! A virtual desktop: an Xvfb screen, with xdotool for the mouse and the keyboard.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::time::Duration;

use crate::picture::Picture;
use crate::sandbox::{ProbeSandbox, Running, StepError};

const SERVER: &str = r#"folder=$(mktemp -d) && echo "in $folder" && exec Xvfb -displayfd 1 -screen 0 1280x800x24 -fbdir "$folder" -nolisten tcp -noreset"#;
const RECORDER: &str = r#"exec ffmpeg -v error -f x11grab -framerate 6 -video_size 1280x800 -t 300 -i "$DISPLAY" -c:v libvpx -deadline realtime -cpu-used 8 -b:v 600k -pix_fmt yuv420p "$SCREEN/video.webm""#;
const WINDOWS: &str = r#"for window in $(xdotool search --onlyvisible --name . 2>/dev/null); do xdotool getwindowname "$window"; done; true"#;
/// Without a window manager, keys go to the window under the pointer.
const FOCUS: &str = r#"xdotool search --onlyvisible --name "$1" 2>/dev/null | tail -n 1 | xargs -r -I ID xdotool windowraise ID windowfocus ID; true"#;
const START: Duration = Duration::from_secs(30);
const MOMENT: Duration = Duration::from_millis(150);

pub(crate) struct Desktop {
    /// The sandbox, with `DISPLAY` set.
    pub sandbox: ProbeSandbox,
    programs: Vec<(Running, File)>,
    recorder: Option<(Running, File)>,
    _server: (Running, File),
}

fn key_of(key: &str) -> String {
    let name = |part: &str| match &*part.to_lowercase() {
        "enter" => "Return".into(),
        "backspace" => "BackSpace".into(),
        "control" => "ctrl".into(),
        "space" => "space".into(),
        "pageup" => "Prior".into(),
        "pagedown" => "Next".into(),
        _ => part.trim_start_matches("Arrow").to_owned(),
    };
    key.split('+').map(name).collect::<Vec<String>>().join("+")
}

impl Desktop {
    pub fn open(sandbox: &ProbeSandbox, records_video: bool) -> Result<Self, StepError> {
        sandbox.find(&["Xvfb"], "xvfb").and(sandbox.find(&["xdotool"], "xdotool"))?;
        let server = sandbox.start(SERVER)?;
        let env = sandbox.until(START, || {
            let log = server.0.log.text();
            let (folder, number) = (
                log.lines().find_map(|line| line.strip_prefix("in ")),
                log.lines().find(|line| line.parse::<u16>().is_ok()),
            );
            let env = folder.zip(number).map(|(folder, number)| {
                BTreeMap::from([("SCREEN".into(), folder.into()), ("DISPLAY".into(), format!(":{number}"))])
            });
            server.0.status().map_or(Ok(env.ok_or("Xvfb has not started".into())), |_| {
                Err(format!("Xvfb ended: {}", server.0.log_tail()).into())
            })
        })?;
        let sandbox = sandbox.within("", &env);
        let recorder = (records_video && !sandbox.has_secrets).then(|| sandbox.start(RECORDER)).transpose()?;
        Ok(Self { sandbox, programs: Vec::new(), recorder, _server: server })
    }

    /// Returns once the program has opened a window.
    pub fn start(&mut self, command: &str, env: &BTreeMap<String, String>, time: Duration) -> Result<(), StepError> {
        let before = self.windows()?.lines().count();
        let program = self.sandbox.within("", env).start(command)?;
        let shown = self.sandbox.until(time, || match program.0.status() {
            Some(status @ 1..) => {
                Err(StepError::exit(status, format!("it exits with status {status}:\n{}", program.0.log_tail())))
            }
            _ => Ok((self.windows()?.lines().count() > before)
                .then_some(())
                .ok_or("it has opened no window with a title".into())),
        });
        self.programs.push(program);
        shown.and_then(|()| self.focus(""))
    }

    /// The windows' titles, one per line.
    pub fn windows(&self) -> Result<String, StepError> {
        Ok(String::from_utf8_lossy(&self.sandbox.tool(WINDOWS, &[], Vec::new())?).into_owned())
    }

    pub fn focus(&self, title: &str) -> Result<(), StepError> {
        self.act(FOCUS, &[&format!("{}.*", title.replace(|c: char| c.is_ascii_punctuation(), "."))])
    }

    fn act(&self, script: &str, args: &[&str]) -> Result<(), StepError> {
        self.sandbox.tool(script, args, Vec::new()).map(|_| self.sandbox.pause(MOMENT))
    }

    pub fn point(&self, (x, y): (u32, u32), clicks: bool) -> Result<(), StepError> {
        if x >= 1280 || y >= 800 {
            return Err("that is beyond the screen of 1280 by 800".into());
        }
        self.act(
            r#"xdotool mousemove "$1" "$2" $3"#,
            &[&x.to_string(), &y.to_string(), if clicks { "click 1" } else { "" }],
        )
    }

    /// The exit status of a program that has failed, if any.
    pub fn crash(&self) -> Option<i32> {
        self.programs.iter().find_map(|(running, _)| running.status().filter(|status| *status != 0))
    }

    pub fn type_text(&self, text: &str) -> Result<(), StepError> {
        self.act(r#"xdotool type -- "$1""#, &[text])
    }

    pub fn press(&self, key: &str) -> Result<(), StepError> {
        // xdotool only warns of a key that it does not know.
        self.act(r#"xdotool key -- "$1" 2>&1 | { ! grep . >&2; }"#, &[&key_of(key)])
    }

    /// `None` if the sandbox has secrets, because there is no way to tell whether the screen shows one.
    pub fn picture(&self) -> Result<Option<Vec<u8>>, StepError> {
        if self.sandbox.has_secrets {
            return Ok(None);
        }
        let screen = self.sandbox.tool(r#"cat "$SCREEN/Xvfb_screen0""#, &[], Vec::new())?;
        Ok(Some(Picture::from_xwd(&screen).ok_or("the screen cannot be read")?.to_png()))
    }

    pub fn log(&self) -> String {
        self.programs.iter().map(|(running, _)| running.log.text()).collect()
    }

    pub fn video(&mut self) -> Option<Vec<u8>> {
        let (running, mut keys) = self.recorder.take()?;
        self.sandbox.pause(MOMENT * 3);
        let _ = keys.write_all(b"q");
        self.sandbox.until(START, || Ok(running.status().ok_or(String::new()))).ok()?;
        self.sandbox.tool(r#"cat "$SCREEN/video.webm""#, &[], Vec::new()).ok()
    }
}
